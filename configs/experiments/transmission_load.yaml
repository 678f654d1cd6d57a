extends: transmission
description: The transmission's input has an unmeasured offset that steps at random.
plant: {load: 0.2}
seeds: 5
