extends: building
description: The office stands in Greensboro, North Carolina, whose winter is milder and far sunnier.
plant: {weather: greensboro}
only: [oracle, rule_based, omjs, omjs_tuned, arx, regime_arx]
