description: Two pumps steer two of four coupled tanks, whose levels first answer the wrong way.
plant: {name: quad_tank}
horizon: 30
baseline: rule_based
methods:
  oracle:
  known_model:
  rule_based:
  deepc:
  arx:
  narx:
  gp:
  auto:
