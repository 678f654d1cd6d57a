extends: building
description: The office is tested in July.
plant: {test_start: "07-02"}
only: [oracle, rule_based, omjs, omjs_tuned, arx, regime_arx]
