"""Ridge regressions that predict each step of the horizon directly."""
