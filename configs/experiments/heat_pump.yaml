extends: building
description: The office is heated by a heat pump that weakens in the cold and defrosts.
plant: {heat_pump: true}
only: [oracle, rule_based, omjs, omjs_tuned, bilinear_arx, regime_arx, auto]
