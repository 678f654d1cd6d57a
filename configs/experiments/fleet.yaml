description: A hundred unlike zones and an uncontrollable load share a feeder through a demand-response event.
plant:
  name: tcl
  devices: 100
  spread: 0.3
  heat_aversion: 3
  load: 2
  feeder_limit: 16
  event_limit: 7
  slow_share: 0.2
horizon: 6
terminal_weight: 40
baseline: rule_based
methods:
  oracle:
  rule_based:
  gp_forecast: {model: {points: 96}, discomfort: {name: gp}}
studies:
  feeder: {methods: [gp_forecast], iterations: [1, 2, 8]}
