extends: tcl
description: The solver's settings again, online and in batch, with the best GPs of tcl_2_gp.
only: [oracle]
baseline: null
first_seed: 100
seeds: 5
methods:
  solver:
    model: {name: gp, prior: zero, lags: 1, points: 288, summarise: false}
    discomfort: {name: gp, prior: zero, points: 168, window: 200, online: uncertain, keep_offline: true, refit_period: null}
    controller: {name: primal_dual, dual_ratio: 300, within_data: false}
    forecast: true
sweep:
  budget: {set: methods.solver.controller.iterations, values: [100, 2000]}
  alpha: {set: methods.solver.controller.step_size, values: [[0.02, 2], [0.02, 8]]}
  epsilon: {set: methods.solver.controller.regularisation, values: [1e-5, 1e-4, 1e-3]}
