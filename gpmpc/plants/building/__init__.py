"""A bilinear office room, driven by measured weather."""
