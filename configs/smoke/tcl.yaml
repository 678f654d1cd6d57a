extends: tcl
plant: {devices: 2, steps: 24, training_days: 1}
only: [oracle, gp, primal_dual_5]
methods:
  gp: {model: {points: 30}}
  gp_thesis: {model: {points: 30, window: 40}}
