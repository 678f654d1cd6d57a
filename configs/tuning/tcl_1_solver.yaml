extends: tcl
description: Step sizes and regularisation of the thesis's online solver on the zones, with the thesis's GPs.
only: [oracle]
baseline: null
first_seed: 100
seeds: 5
methods:
  online:
    model: {name: gp, prior: zero, lags: 1, points: 288, window: 432, online: uncertain, keep_offline: true, refit_period: null}
    discomfort: {name: gp, prior: zero, points: 25, window: 50, online: uncertain, keep_offline: true, refit_period: null}
    controller: {name: primal_dual, iterations: 100}
    forecast: true
sweep:
  alpha:
    set: methods.online.controller.step_size
    values: [0.02, [0.02, 2], [0.02, 8], [0.01, 8], [0.01, 16], [0.005, 8], [0.005, 16]]
  eta: {set: methods.online.controller.dual_ratio, values: [100, 300, 1000, 3000]}
  epsilon: {set: methods.online.controller.regularisation, values: [1e-5, 1e-4, 1e-3]}
