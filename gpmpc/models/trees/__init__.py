"""The regression-tree models of Smarra and D'Innocenzo (2020)."""
