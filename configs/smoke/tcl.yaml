extends: tcl
plant: {devices: 2, steps: 24, training_days: 2}
only: [oracle, hindsight, persistence, gp, primal_dual_5, narx, klinreg, sa_forecast, nmjs, omjs]
methods:
  gp: {model: {points: 30}}
  gp_thesis: {model: {points: 30, window: 40}}
  narx: {controller: null}
  klinreg: {controller: null}
  sa_forecast: {model: &tree {leaf_size: 100}, controller: null}
  nmjs: {model: *tree, controller: null}
  omjs: {model: *tree}
