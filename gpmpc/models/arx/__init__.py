"""Autoregressive models with exogenous inputs."""
