"""The quadratic programme of a device network, and its solver."""
