# Another day and other seeds than tcl, so that gp_forecast_long is not tested where it was chosen.
extends: tcl
description: Which horizon and terminal weight bring the learned controller nearest to hindsight.
plant: {day: 9}
only: [oracle, hindsight, gp_forecast]
baseline: hindsight
first_seed: 100
seeds: 5
sweep:
  steps_ahead: {set: methods.gp_forecast.horizon, values: [6, 24, 48]}
  terminal_weight: {set: methods.gp_forecast.terminal_weight, values: [10, 40, 160]}
