description: An unstable reactor follows steps in its temperature, after a log under feedback.
plant: {name: cstr}
horizon: 10
baseline: rule_based
methods:
  oracle:
  known_model:
  rule_based:
  deepc:
  sa_tuned:
    description: The best of the tree models and their settings, in closed loop on development seeds.
    model: {name: sa, output_lags: 16, leaf_size: 800, ridge: 1e-3}
  arx:
  narx:
  state_space:
  neural:
  gp:
  auto:
