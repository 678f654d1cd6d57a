# The experiments of a default run. docs/configuration.md has the other keys: methods, seeds and output.
experiments:
  - building
  - dither
  - leaf_size
  - pendulum
  - fleet
  - chance
  - drift
  - tcl_days
  - tcl
  - tcl_horizons
  - one_month
  - delayed
  - forecast_error
  - sensor_noise
  - summer
  - second_climate
  - heat_pump
