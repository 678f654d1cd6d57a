extends: pendulum
plant: {steps: 40}
only: [oracle, rule_based, primal_dual_true_100, state_space, neural, auto]
methods:
  state_space: {controller: null}
  neural: {controller: null}
studies:
  settled: {methods: [oracle, rule_based]}
