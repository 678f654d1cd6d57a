description: The pH of a tank steps up and down its titration curve.
plant: {name: ph}
horizon: 10
baseline: rule_based
methods:
  oracle:
  known_model:
  rule_based:
  deepc:
  omjs_tuned:
    description: The best of the tree models and their settings, in closed loop on development seeds.
    model: {name: omjs, output_lags: 0, leaf_size: 200, ridge: 1e-3}
  arx:
  narx:
  state_space:
  neural:
  gp:
  auto:
