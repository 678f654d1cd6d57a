description: Two pumps steer two of four coupled tanks, whose levels first answer the wrong way.
plant: {name: quad_tank}
horizon: 30
baseline: rule_based
methods:
  oracle:
  known_model:
  rule_based:
  deepc:
  sa_tuned:
    description: The best of the tree models and their settings, in closed loop on development seeds.
    model: {name: sa, output_lags: 6, leaf_size: 800, ridge: 0.1}
  arx:
  narx:
  state_space:
  neural:
  gp:
  auto:
