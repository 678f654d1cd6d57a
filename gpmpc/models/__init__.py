"""Models that learn a plant's dynamics from a log."""
