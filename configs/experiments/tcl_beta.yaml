extends: tcl
description: The thesis's runs with the network's weight β = 0.2, as in its author's code. Table 4.6 prints 0.02.
plant: {power_weight: 0.2}
baseline: null
only:
  - oracle
  - primal_dual_batch
  - primal_dual_1
  - primal_dual_5
  - primal_dual_10
  - primal_dual_25
  - primal_dual_50
  - primal_dual_100
  - primal_dual_100_n3
  - primal_dual_100_n12
studies:
  tracking: {seeds: 1}
