"""Compiling with Numba, binding arguments, small linear algebra and threads."""
