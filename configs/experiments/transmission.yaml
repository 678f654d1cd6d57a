description: A flexible transmission follows steps, through two resonances and a delay.
plant: {name: transmission}
horizon: 20
baseline: rule_based
methods:
  oracle:
  known_model:
  rule_based:
  deepc:
  nmjs_tuned:
    description: The best of the tree models and their settings, in closed loop on development seeds.
    model: {name: nmjs, output_lags: 2, leaf_size: 50, ridge: 1e-3}
  arx:
  narx:
  state_space:
  neural:
  gp:
  auto:
