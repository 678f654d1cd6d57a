"""The true systems that controllers are scored on."""
