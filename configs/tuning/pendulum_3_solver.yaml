extends: pendulum
description: The solver's settings again, online and in batch, with the best GPs of pendulum_2_gp.
only: [oracle]
baseline: null
first_seed: 100
seeds: 5
methods:
  solver:
    model: {name: gp, prior: state, lags: 1, points: 100, window: 200, online: uncertain, keep_offline: true, refit_period: null}
    discomfort:
      {name: gp, prior: zero, ignore: [speed], points: 100, window: 150, online: uncertain, keep_offline: true, refit_period: null}
    controller: {name: primal_dual}
sweep:
  budget: {set: methods.solver.controller.iterations, values: [100, 2000]}
  alpha: {set: methods.solver.controller.step_size, values: [0.03, 0.3, [0.3, 10, 1], [0.3, 20, 2], [0.3, 30, 3]]}
  eta: {set: methods.solver.controller.dual_ratio, values: [1, [3, 0.01, 1], [6, 0.01, 1], [3, 0.003, 1], [3, 0.001, 1]]}
  epsilon: {set: methods.solver.controller.regularisation, values: [1e-3, 1e-2, 0.1, 0.3]}
