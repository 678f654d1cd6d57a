description: An unstable reactor follows steps in its temperature, after a log under feedback.
plant: {name: cstr}
horizon: 10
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
