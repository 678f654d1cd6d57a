extends: building
description: Disturbances are measured one step late.
sight: {delayed: true}
methods: {known_model: }
only: [oracle, known_model, rule_based, omjs, omjs_tuned, arx, regime_arx, auto]
