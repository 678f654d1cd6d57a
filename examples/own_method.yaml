description: A plant, two models and a controller from the files beside this one.
plant: {name: "my_plant.py:HotWaterTank", steps: 96}
horizon: 8
baseline: thermostat
methods:
  oracle:
  thermostat: {controller: {name: "my_controller.py:Thermostat"}}
  least_squares: {model: {name: "my_model.py:LeastSquares"}, forecast: true}
  polynomial: {model: {name: "my_model.py:Polynomial"}, forecast: true}
sweep:
  degree: {set: methods.polynomial.model.degree, values: [1, 2]}
