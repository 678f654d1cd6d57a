extends: transmission
description: The transmission with less and more sensor noise.
seeds: 3
sweep:
  noise: {set: plant.sensor_noise, values: [0.03, 0.1, 0.3]}
