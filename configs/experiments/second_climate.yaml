extends: building
description: Models learn in one climate and are tested in another.
plant: {test_weather: greensboro}
only: [oracle, rule_based, omjs, arx, regime_arx]
