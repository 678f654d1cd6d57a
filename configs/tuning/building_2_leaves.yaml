extends: building
description: The leaves of each tree model, with the signs fixed, as building_1_structure favours.
only: [oracle, sa, sa_forecast, nmjs, omjs]
baseline: null
first_seed: 100
seeds: 5
methods:
  sa: {model: &signed {signs: {blinds: 1, lighting: 1, cooling: -1, heating: 1}, disturbance_lags: 0}}
  sa_forecast: {model: *signed}
  nmjs: {model: *signed}
  omjs: {model: *signed}
sweep:
  clock:
    set: [methods.sa.model.clock, methods.sa_forecast.model.clock, methods.nmjs.model.clock, methods.omjs.model.clock]
    values: [false, true]
  output_lags:
    set: [methods.sa.model.output_lags, methods.sa_forecast.model.output_lags, methods.nmjs.model.output_lags, methods.omjs.model.output_lags]
    values: [0, 2, 6]
  leaf_size:
    set: [methods.sa.model.leaf_size, methods.sa_forecast.model.leaf_size, methods.nmjs.model.leaf_size, methods.omjs.model.leaf_size]
    values: [25, 50, 100, 200]
  ridge:
    set: [methods.sa.model.ridge, methods.sa_forecast.model.ridge, methods.nmjs.model.ridge, methods.omjs.model.ridge]
    values: [1e-3, 1e-2, 1e-1]
