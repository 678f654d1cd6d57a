description: Five cooled zones follow a power reference for a July day, with dynamics and discomfort to be learned.
plant: {name: tcl}
horizon: 6
terminal_weight: 40
baseline: rule_based
methods:
  oracle:
  hindsight:
  rule_based:
  persistence: {controller: null}
  gp: {discomfort: {name: gp}}
  gp_forecast: {discomfort: {name: gp}}

  # The nine runs of Table 4.7 in Henry (2021), on one GP with the thesis's settings.
  gp_thesis:
    model: {name: gp, prior: zero, points: 288, window: 432, online: uncertain, keep_offline: true, refit_period: null}
    forecast: true
    controller: null
  primal_dual_batch: &thesis
    model_from: gp_thesis
    discomfort: &thesis_discomfort
      {name: gp, prior: zero, arguments: all, points: 25, window: 50, online: uncertain, keep_offline: true, refit_period: null}
    controller: {name: primal_dual}
    forecast: true
    terminal_weight: 1
  primal_dual_1: {<<: *thesis, controller: {name: primal_dual, iterations: 1}}
  primal_dual_5: {<<: *thesis, controller: {name: primal_dual, iterations: 5}}
  primal_dual_10: {<<: *thesis, controller: {name: primal_dual, iterations: 10}}
  primal_dual_25: {<<: *thesis, controller: {name: primal_dual, iterations: 25}}
  primal_dual_50: {<<: *thesis, controller: {name: primal_dual, iterations: 50}}
  primal_dual_100: &online {<<: *thesis, controller: {name: primal_dual, iterations: 100}}
  primal_dual_100_n3: {<<: *online, horizon: 3}
  primal_dual_100_n12: {<<: *online, horizon: 12}

studies:
  convergence: {methods: [primal_dual_batch], seeds: 5}
  iterates: {methods: [primal_dual_batch], seeds: 1}
  convergence_rate: {methods: [primal_dual_batch], seeds: 5}
  tracking: {methods: [primal_dual_1, primal_dual_5, primal_dual_10, primal_dual_25, primal_dual_50, primal_dual_100], seeds: 5}
