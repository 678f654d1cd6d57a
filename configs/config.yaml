# The experiments of a default run. docs/configuration.md has the other keys: methods, seeds and output.
experiments:
  - building
  - tcl
  - pendulum
  - heat_pump
  - fleet
  - second_climate
  - summer
  - sensor_noise
  - forecast_error
  - delayed
  - one_month
  - leaf_size
  - dither
  - tcl_beta
  - tcl_days
  - tcl_horizons
  - drift
  - chance
