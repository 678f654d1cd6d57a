description: An office room is held at 22 °C through three January weeks, after ten months of rule-based data.
plant: {name: building}
horizon: 6
baseline: rule_based
methods:
  oracle:
  hindsight:
  rule_based:
  persistence: {controller: null}
  # As published: without offset correction or a forecaster.
  klinreg: &published {forecaster: false, controller: {adaptation: 0}}
  sa: *published
  sa_forecast: *published
  nmjs: *published
  omjs: *published
  # With the best settings of configs/tuning/.
  sa_tuned:
    description: &tuned The tree model of that name, tuned in closed loop on development seeds.
    controller: &steady {adaptation: 0.05}  # the adaptive rate costs the trees more
    model: &tree
      name: sa
      signs: {blinds: 1, lighting: 1, cooling: -1, heating: 1}
      clock: true
      leaf_size: 50
      ridge: 1e-2
      output_lags: 6
      disturbance_lags: 0
  sa_forecast_tuned:
    description: *tuned
    controller: *steady
    model: {<<: *tree, leaf_size: 70, output_lags: 12, disturbance_lags: 2}
    forecast: true
  nmjs_tuned: {description: *tuned, controller: *steady, model: {<<: *tree, name: nmjs}}
  omjs_tuned: {description: *tuned, controller: *steady, model: {<<: *tree, name: omjs}}
  arx:
  arx_forecast:
  bilinear_arx:
  bilinear_arx_forecast:
  regime_arx:
  regime_arx_forecast:
  grey_box:
  narx:
  state_space:
  gp:
  auto:
  auto_forecast:
