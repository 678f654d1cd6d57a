"""Figures, drawn at the width of a printed page."""
