"""Gymnasium's environments as plants."""
