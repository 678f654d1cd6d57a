extends: pendulum
description: The ways to set up the GPs that the thesis describes, with the best solver of pendulum_1_solver.
only: [oracle]
baseline: null
first_seed: 100
seeds: 5
methods:
  online:
    model: {name: gp, lags: 1, points: 100, window: 200, keep_offline: true, refit_period: null}
    discomfort: {name: gp, prior: zero, ignore: [speed], window: 150, online: uncertain, keep_offline: true, refit_period: null}
    controller: {name: primal_dual, iterations: 100, step_size: [0.3, 10, 1], dual_ratio: [3, 0.01, 1], regularisation: 0.01}
sweep:
  prior: {set: methods.online.model.prior, values: [zero, state]}
  admission: {set: methods.online.model.online, values: [uncertain, "off"]}
  integrate: {set: methods.online.model.integrate, values: [{angle: speed}, {}]}
  answers: {set: methods.online.discomfort.points, values: [25, 100]}  # the training log has no more
  within_data: {set: methods.online.controller.within_data, values: [true, false]}
