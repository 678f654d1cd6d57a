"""Controllers and their solvers."""
