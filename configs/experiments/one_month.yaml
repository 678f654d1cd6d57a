extends: building
description: Models learn from December alone.
plant: {training_months: [12]}
only: [oracle, rule_based, omjs, omjs_tuned, arx, regime_arx]
