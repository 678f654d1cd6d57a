extends: ph
description: The pH process with less and more sensor noise.
seeds: 3
only: [oracle, known_model, rule_based, omjs_tuned, arx, narx, gp, state_space]
sweep:
  noise: {set: plant.sensor_noise, values: [0.01, 0.03, 0.1]}
