"""Gaussian processes for a device's dynamics and for its user's discomfort."""
