extends: transmission
description: The transmission after a shorter and a longer log.
seeds: 3
only: [oracle, known_model, rule_based, nmjs_tuned, arx, narx, gp, state_space]
sweep:
  rows: {set: plant.training_steps, values: [300, 1500, 5000]}
