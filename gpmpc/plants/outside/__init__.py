"""Plants that run in someone else's simulator, each run in a process of its own."""
