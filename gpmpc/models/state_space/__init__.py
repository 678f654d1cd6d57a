"""One family of state-space models: linear, with hidden layers, or with physical parameters."""
