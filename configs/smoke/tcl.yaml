extends: tcl
plant: {devices: 2, steps: 24, training_days: 2}
only: [oracle, persistence, gp, primal_dual_5, narx, deepc]
methods:
  gp: {model: {points: 30}}
  gp_thesis: {model: {points: 30, window: 40}}
  narx: {controller: null}
  deepc:
