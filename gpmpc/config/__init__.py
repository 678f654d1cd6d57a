"""Reading and checking the configs of a run and of its experiments."""
