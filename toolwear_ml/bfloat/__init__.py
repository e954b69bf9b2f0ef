"""Training steps for a CPU that computes in bfloat16. Prediction imports none of this, and so needs no Numba."""
