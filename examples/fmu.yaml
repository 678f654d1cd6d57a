description: BOPTEST's bestest_hydronic_heat_pump, or the house of make_house_fmu.py, against its own controller.
plant:
  name: fmu
  file: wrapped.fmu
  step_seconds: 3600
  outputs: {room: {variable: reaTZon_y, unit: degC}}
  inputs: {heat_pump: {variable: oveHeaPumY_u, power: 3}}
  disturbances:
    outside: {unit: degC, values: {file: Resources/weather.csv, column: TDryBul, unit: K, interpolate: true}}
  meters: {compressor: reaPHeaPum_y, pump: reaPPumEmi_y}
  tariff: {file: Resources/prices.csv, column: PriceElectricPowerDynamic}
  bounds:
    room:
      - {file: Resources/dataFromModel.csv, column: "LowerSetp[1]", unit: K}
      - {file: Resources/dataFromModel.csv, column: "UpperSetp[1]", unit: K}
  violation_price: {room: 2}
  sensor_noise: 0.02
  warm_up: 7 d
  training: {start: 01-08, length: 21 d}
  validation: {length: 7 d}
  run: {start: 02-08, length: 14 d}
horizon: 24
seeds: 3
methods: {rule_based: , arx: , arx_forecast: }
