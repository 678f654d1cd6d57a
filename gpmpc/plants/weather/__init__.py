"""Measured weather, hour by hour."""
