"""Evenly sampled records of a system, simulated or read from a user's file."""
