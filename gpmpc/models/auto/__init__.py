"""Choosing a model for control, from the training log alone."""
