extends: quad_tank
description: The four tanks with less and more sensor noise.
seeds: 3
only: [oracle, known_model, rule_based, sa_tuned, arx, narx, gp, state_space]
sweep:
  noise: {set: plant.sensor_noise, values: [0.015, 0.05, 0.15]}
