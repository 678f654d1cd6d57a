"""The report's sections on the publications."""
