extends: quad_tank
description: The three tree models and their settings.
only: [oracle, sa, nmjs, omjs]
baseline: null
first_seed: 100
seeds: 3
methods:
  sa:
  nmjs:
  omjs:
sweep:
  output_lags:
    set: [methods.sa.model.output_lags, methods.nmjs.model.output_lags, methods.omjs.model.output_lags]
    values: [0, 6, 16]
  leaf_size:
    set: [methods.sa.model.leaf_size, methods.nmjs.model.leaf_size, methods.omjs.model.leaf_size]
    values: [200, 800]
  ridge:
    set: [methods.sa.model.ridge, methods.nmjs.model.ridge, methods.omjs.model.ridge]
    values: [1e-5, 1e-3, 1e-1]
