description: The five cooled zones on five July days, each with dynamics and discomfort learned from the week before.
plant: {name: tcl}
horizon: 6
terminal_weight: 40
methods:
  oracle:
  gp_forecast: {discomfort: {name: gp}, controller: {iterations: 2}}
sweep:
  july_day: {set: plant.day, values: [3, 9, 15, 21, 27]}
