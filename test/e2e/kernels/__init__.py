"""Writes random cases in the `ingot` dialect, and checks their compiled kernels against NumPy."""
