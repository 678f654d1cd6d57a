plant: pendulum
horizon: 5
methods:
  oracle:
  rule_based:
  persistence: {controller: null}
