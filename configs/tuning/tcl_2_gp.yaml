extends: tcl
description: The ways to set up the GPs that the thesis describes, with the best solver of tcl_1_solver.
only: [oracle]
baseline: null
first_seed: 100
seeds: 5
methods:
  online:
    model: {name: gp, lags: 1, keep_offline: true, summarise: false, refit_period: null}
    discomfort: {name: gp, prior: zero, window: 200, online: uncertain, keep_offline: true, refit_period: null}
    controller: {name: primal_dual, iterations: 100, step_size: [0.02, 8], dual_ratio: 300, regularisation: 1e-4}
    forecast: true
sweep:
  prior: {set: methods.online.model.prior, values: [zero, state]}
  admission: {set: methods.online.model.online, values: [uncertain, "off"]}
  answers: {set: methods.online.discomfort.points, values: [25, 168]}  # the training log has no more
  points: {set: methods.online.model.points, values: [288, 576]}
  within_data: {set: methods.online.controller.within_data, values: [true, false]}
