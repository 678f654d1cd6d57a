extends: cstr
description: The reactor with less and more sensor noise.
seeds: 3
only: [oracle, known_model, rule_based, sa_tuned, arx, narx, gp, state_space]
sweep:
  noise: {set: plant.sensor_noise, values: [0.03, 0.1, 0.3]}
