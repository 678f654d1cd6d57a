description: Three days on the five zones. At noon on the first, preferences move by 1.5 K and cooling loses 30%.
plant: {name: tcl, steps: 864, preference_shift: 1.5, efficiency: 0.7}
horizon: 6
terminal_weight: 40
baseline: gp_frozen
# All three learners have the default solver and its offset correction, so they differ only in how their GPs learn.
methods:
  oracle:
  gp_frozen: {description: GP-MPC whose GPs learn nothing after their training., model: {name: gp}, discomfort: {name: gp}, forecast: true}
  gp_thesis_online:
    description: GP-MPC that keeps its training set, and adds the samples at which it is uncertain.
    model: {name: gp, online: uncertain, keep_offline: true, refit_period: null}
    discomfort: {name: gp, online: uncertain, window: 50, keep_offline: true, refit_period: null}
    forecast: true
  gp_online:
    description: GP-MPC that also adds the samples that it predicted badly, and lets old ones age out.
    model: {name: gp, online: surprising}
    discomfort: {name: gp, online: surprising}
    forecast: true
studies:
  drift: {methods: [oracle, gp_frozen, gp_thesis_online, gp_online]}
