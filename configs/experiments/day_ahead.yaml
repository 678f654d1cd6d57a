extends: building
description: The office's controllers plan a whole day ahead, and are set against the least possible cost.
horizon: 24
seeds: 5
only: [oracle, hindsight, rule_based, bilinear_arx, bilinear_arx_forecast, auto, auto_forecast]
