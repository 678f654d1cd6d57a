extends: tcl
description: The settings of the trees on the zones, tried on omjs.
only: [oracle, omjs]
baseline: null
first_seed: 100
seeds: 5
methods:
  omjs: {model: {disturbance_lags: 0, signs: {power: 1}}}
sweep:
  clock: {set: methods.omjs.model.clock, values: [false, true]}
  output_lags: {set: methods.omjs.model.output_lags, values: [0, 2, 6]}
  leaf_size: {set: methods.omjs.model.leaf_size, values: [25, 100, 400, 1000]}
  ridge: {set: methods.omjs.model.ridge, values: [1e-6, 1e-4, 1e-2, 1e-1]}
