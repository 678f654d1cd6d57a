"""A benchmark suite for data-driven model predictive control."""
