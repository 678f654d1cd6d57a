"""Functional Mock-up Units as plants."""
