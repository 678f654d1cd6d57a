description: The pH of a tank steps up and down its titration curve.
plant: {name: ph}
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
