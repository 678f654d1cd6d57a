extends: cstr
description: The reactor after a shorter and a longer log.
seeds: 3
only: [oracle, known_model, rule_based, sa_tuned, arx, narx, gp, state_space]
sweep:
  rows: {set: plant.training_steps, values: [300, 1500, 5000]}
