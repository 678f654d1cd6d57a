extends: pendulum
description: The settings of the trees on the pendulum, tried on omjs.
only: [oracle, omjs]
baseline: null
first_seed: 100
seeds: 5
methods:
  omjs: {model: {disturbance_lags: 0}}
sweep:
  signs: {set: methods.omjs.model.signs, values: [{}, {torque: 1}]}
  output_lags: {set: methods.omjs.model.output_lags, values: [0, 1]}
  leaf_size: {set: methods.omjs.model.leaf_size, values: [10, 15, 20, 30, 40]}
  ridge: {set: methods.omjs.model.ridge, values: [1e-6, 1e-4, 1e-3, 1e-2, 1e-1]}
