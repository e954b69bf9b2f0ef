"""Training steps for a CPU, in bfloat16 or float32. Prediction imports none of this, and so needs no Numba."""
