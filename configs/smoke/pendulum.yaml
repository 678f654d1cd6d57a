extends: pendulum
plant: {steps: 40}
only: [oracle, rule_based, primal_dual_true_100]
studies:
  settled: {methods: [oracle, rule_based]}
