"""Four plants on which the field compares its methods."""
