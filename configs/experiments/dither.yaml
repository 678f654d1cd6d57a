extends: building
description: The tree models on the building, trained on data with less or more random excitation.
baseline: null
only: [oracle, klinreg, sa, sa_forecast, nmjs, omjs]
methods:
  klinreg: {controller: null}
sweep:
  dither: {set: plant.dither, values: [0.2, 1.0, 2.0]}
