description: An inverted pendulum is swung upright and knocked three times, with dynamics and cost to be learned.
plant: {name: pendulum}
horizon: 3
baseline: rule_based
methods:
  oracle:
  rule_based:
  persistence: {controller: null}

  # Appendix A of Henry (2021). Only these runs are told of the knocks, and they minimise θ² alone.
  primal_dual_true_batch:
    controller: &solver {name: primal_dual_oracle, step_size: 0.03, input_weight: false}
    forecast: true
    told: true
  primal_dual_true_100: {controller: {<<: *solver, iterations: 100}, forecast: true, told: true}

studies:
  convergence: {methods: [primal_dual_true_batch], seeds: 5}
  iterates: {methods: [primal_dual_true_batch], seeds: 1}
  convergence_rate: {methods: [primal_dual_true_batch], seeds: 5}
  tracking: {methods: [primal_dual_true_100], seeds: 5}
  settled: {methods: [oracle, rule_based, primal_dual_true_batch, primal_dual_true_100]}
