"""Compiled code: Numba, vector instructions and Triton."""
