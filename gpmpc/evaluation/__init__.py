"""Validation, the closed loop and the measures that score them."""
