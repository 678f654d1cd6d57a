extends: building_2_leaves.yaml
description: A closer look around the best of building_2_leaves, on more seeds, since the trees' costs scatter widely.
seeds: 10
sweep:
  clock: {values: [true]}
  output_lags: {values: [2, 6, 12]}
  leaf_size: {values: [25, 35, 50, 70]}
  ridge: {values: [1e-3, 1e-2]}
  disturbance_lags:
    set: [methods.sa.model.disturbance_lags, methods.sa_forecast.model.disturbance_lags, methods.nmjs.model.disturbance_lags, methods.omjs.model.disturbance_lags]
    values: [0, 2]
