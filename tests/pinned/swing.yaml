extends: pendulum
plant: {steps: 40}
only: [oracle, gp, narx, primal_dual_true_100]
studies: null
