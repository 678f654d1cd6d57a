extends: building
plant: {training_months: [2, 3], test_days: 2}
only: [oracle, hindsight, rule_based, klinreg, sa, nmjs, omjs, arx, bilinear_arx_forecast, regime_arx, narx]
methods:
  sa: {model: &tree {leaf_size: 100, disturbance_lags: 0}}
  nmjs: {model: *tree}
  omjs: {model: *tree}
