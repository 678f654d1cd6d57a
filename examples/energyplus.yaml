description: The core of the small office is cooled through its set point, for three days in July.
plant:
  name: energyplus
  model: energyplus:ASHRAE901_OfficeSmall_STD2019_Denver.idf  # or your own.idf, or own.epJSON
  weather: energyplus:USA_CO_Golden-NREL.724666_TMY3.epw
  step_seconds: 1800
  outputs:
    room: {variable: Zone Air Temperature, key: Core_ZN}
  inputs:
    set_point: {component: Zone Temperature Control, control: Cooling Setpoint, key: Core_ZN, power: -0.03}
  disturbances:
    outside: Site Outdoor Air Drybulb Temperature
    people: {variable: Schedule Value, key: BLDG_OCC_SCH}
  meters: {electricity: Electricity:Facility}
  tariff: {"12:00": 0.3, "19:00": 0.1}
  bounds:
    room: [null, {"Mon-Fri 08:00": 24, "Mon-Fri 18:00": 30}]
    set_point: [22, 30]
  violation_price: {room: 1}
  training: {start: 06-11, length: 21 d}
  validation: {length: 4 d}
  run: {start: 07-10, length: 3 d}
horizon: 8
seeds: 1
reference: rule_based
methods:
  rule_based:
  arx_forecast:
