extends: floor_heating
description: Models of the house learn from four weeks that begin in December, and control it in April.
plant:
  training: {start: 12-01}
  validation: {start: 03-18}
  run: {start: 04-01}
  shift_days: 16
