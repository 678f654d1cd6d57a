"""The projected primal-dual method of Henry (2021)."""
