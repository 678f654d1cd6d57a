extends: building
description: What the trees split on, and whether the signs of their gains are fixed, at three leaf sizes.
only: [oracle]
baseline: null
first_seed: 100
seeds: 5
methods:
  tree: {model: {name: omjs, ridge: 0.01, disturbance_lags: 0}, controller: {adaptation: 0}}
sweep:
  signs: {set: methods.tree.model.signs, values: [{}, {blinds: 1, lighting: 1, cooling: -1, heating: 1}]}
  clock: {set: methods.tree.model.clock, values: [false, true]}
  output_lags: {set: methods.tree.model.output_lags, values: [0, 6]}
  leaf_size: {set: methods.tree.model.leaf_size, values: [10, 25, 100]}
