"""Transforms of windows `(n, channels, samples)`, computed on the tensor's own device."""

from toolwear_ml.views.images import gasf, gasf_factors, gasf_of_vectors, mtf_of_vectors
from toolwear_ml.views.spectra import cwt, cwt_precision, fft, scales_below_nyquist
from toolwear_ml.views.statistics import STATISTICS, window_statistics

__all__ = [
    "STATISTICS",
    "cwt",
    "cwt_precision",
    "fft",
    "gasf",
    "gasf_factors",
    "gasf_of_vectors",
    "mtf_of_vectors",
    "scales_below_nyquist",
    "window_statistics",
]
