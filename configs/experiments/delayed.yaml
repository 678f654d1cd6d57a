extends: building
description: Disturbances are measured one step late.
sight: {delayed: true}
only: [oracle, rule_based, omjs, omjs_tuned, arx, regime_arx]
