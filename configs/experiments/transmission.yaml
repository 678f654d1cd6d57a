description: A flexible transmission follows steps, through two resonances and a delay.
plant: {name: transmission}
horizon: 20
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
