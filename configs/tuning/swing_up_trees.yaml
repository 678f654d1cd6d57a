extends: swing_up
description: The trees and their settings on the swing-up.
only: [rule_based, tree]
baseline: null
first_seed: 100
seeds: 3
methods:
  tree: {model: {name: sa, ridge: 1e-4, disturbance_lags: 0}}
sweep:
  kind: {set: methods.tree.model, values: [&sa {name: sa, ridge: 1e-4, disturbance_lags: 0}, {<<: *sa, name: nmjs}, {<<: *sa, name: omjs}]}
  output_lags: {set: methods.tree.model.output_lags, values: [0, 1]}
  leaf_size: {set: methods.tree.model.leaf_size, values: [15, 30]}
