extends: ph
description: The pH process after a shorter and a longer log.
seeds: 3
only: [oracle, known_model, rule_based, omjs_tuned, arx, narx, gp, state_space]
sweep:
  rows: {set: plant.training_steps, values: [300, 1500, 5000]}
