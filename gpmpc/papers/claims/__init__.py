"""Statements of the two papers, and our own, each judged from the result tables."""
