extends: tcl
plant: {devices: 2, steps: 48, training_days: 2}
only: [oracle, rule_based, gp_forecast, gp_thesis, primal_dual_25, ablation_solver]
studies: null
methods:
  gp_forecast: {model: {points: 60}}
  gp_thesis: {model: {points: 60, window: 80}}
