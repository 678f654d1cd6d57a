extends: building
description: The office's sensor is five times as noisy.
plant: {sensor_noise: 0.25}
only: [oracle, rule_based, omjs, omjs_tuned, arx, regime_arx]
