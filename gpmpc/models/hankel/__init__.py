"""The predictor of DeePC: combinations of the windows of a log."""
