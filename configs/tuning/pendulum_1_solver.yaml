extends: pendulum
description: Step sizes and regularisation of the thesis's online solver on the pendulum, with the thesis's GPs.
only: [oracle]
baseline: null
first_seed: 100
seeds: 5
methods:
  online:
    model:
      {name: gp, prior: zero, lags: 1, integrate: {angle: speed}, points: 100, window: 200, online: uncertain, keep_offline: true, refit_period: null}
    discomfort:
      {name: gp, prior: zero, ignore: [speed], points: 25, window: 50, online: uncertain, keep_offline: true, refit_period: null}
    controller: {name: primal_dual, iterations: 100}
sweep:
  alpha:
    set: methods.online.controller.step_size
    values: [0.03, 0.1, 0.3, 0.5, [0.3, 3, 0.1], [0.3, 3, 0.3], [0.3, 3, 1], [0.3, 10, 1]]
  eta:
    set: methods.online.controller.dual_ratio
    values: [0.3, 1, 3, [3, 0.1, 1], [3, 0.01, 1], [6, 0.03, 1]]
  epsilon: {set: methods.online.controller.regularisation, values: [1e-4, 1e-3, 1e-2, 0.1, 0.3]}
