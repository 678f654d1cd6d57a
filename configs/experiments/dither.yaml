extends: building
description: The tree models and regime_arx on the building, trained on data with less or more random excitation.
baseline: null
only: [oracle, klinreg, sa, sa_forecast, nmjs, omjs, regime_arx]
methods:
  klinreg: {controller: null}
sweep:
  dither: {set: plant.dither, values: [0.2, 1.0, 2.0]}
