extends: floor_heating
description: Models of the house learn from four weeks under its thermostats, with no steps added.
plant: {dither: 0}
