extends: building
description: The tree models on the building, with small, middling and large leaves.
baseline: null
only: [oracle, klinreg, sa, sa_forecast, nmjs, omjs]
methods:
  klinreg: {controller: null}
sweep:
  leaf_size:
    set:
      - methods.sa.model.leaf_size
      - methods.sa_forecast.model.leaf_size
      - methods.nmjs.model.leaf_size
      - methods.omjs.model.leaf_size
    values: [25, 100, 400]
