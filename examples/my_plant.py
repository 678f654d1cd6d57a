"""A plant of your own: equations, disturbances, bounds and costs."""

import numpy as np

import gpmpc


class HotWaterTank(gpmpc.SimplePlant):
    """A hot-water tank with a slow heating element, draws in the morning and evening, and a night tariff."""

    class Settings(gpmpc.SimplePlant.Settings):
        litres: float = 200.0
        """Volume of the tank."""
        sensor_noise: float = 0.05
        """K"""

    signals = gpmpc.Signals(
        outputs=("water",),
        inputs=("heater",),
        disturbances=("draw",),
        step_seconds=900,
        units={"water": "°C", "heater": "kW", "draw": "l"},
    )
    start = (55.0, 0.0)  # the water, and the heat that the element gives off, which no sensor sees

    def equations(self, state, inputs, disturbances):
        (water, heat), (heater,), (draw,) = state, inputs, disturbances
        heat += 0.7 * (heater - heat)
        gain = 900 * (heat - 0.003 * (water - 18)) / 4.19 - draw * (water - 10)
        return water + gain / self.settings.litres, heat

    def disturbances(self, time, random):
        hour = time / 3600 % 24
        busy = np.exp(-((hour - 7) ** 2)) + np.exp(-((hour - 19) ** 2) / 3)
        return [12 * busy * random.uniform(0.5, 1.5, len(time))]

    def goal(self, time):
        hour = time / 3600 % 24
        return gpmpc.Goal(
            bounds={"heater": (0, 3), "water": (50, 70)},
            price={"heater": np.where((hour < 6) | (hour >= 22), 0.04, 0.09)},
            violation_price={"water": 0.1},
        )
