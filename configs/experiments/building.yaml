description: An office room is held at 22 °C through three January weeks, after ten months of rule-based data.
plant: {name: building}
horizon: 6
baseline: rule_based
methods:
  oracle:
  hindsight:
  rule_based:
  persistence: {controller: null}
  klinreg:
  sa:
  sa_forecast:
  nmjs:
  omjs:
  arx:
  arx_forecast:
  bilinear_arx:
  bilinear_arx_forecast:
  regime_arx:
  regime_arx_forecast:
  narx:
  gp:
