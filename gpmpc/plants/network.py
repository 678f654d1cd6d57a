"""A network of cooled zones that share a feeder, after Henry (2021), chapter 4."""

import math
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from gpmpc import settings
from gpmpc.arrays import Array, dense
from gpmpc.compiled import implements
from gpmpc.costs import Tracking
from gpmpc.dynamics import step
from gpmpc.logs.log import Log, Signals
from gpmpc.plants.base import Episode, Plant, Rule, Scenario
from gpmpc.plants.weather import TYPICAL_YEAR, load_weather
from gpmpc.task import make_task

STEP_SECONDS = 300.0
STEPS_PER_HOUR = 12
STEPS_PER_DAY = 24 * STEPS_PER_HOUR
LOOKAHEAD = STEPS_PER_DAY // 2
MAX_COOLING = 48.0  # kW

# The thesis's five zones, in °C. A larger network repeats them.
PREFERRED = (24.0, 23.5, 24.5, 23.5, 24.5)
COLDEST = (22.0, 21.5, 22.5, 21.0, 23.0)
WARMEST = (28.0, 28.5, 28.0, 28.5, 27.5)


class ZoneDynamics(NamedTuple):
    """T⁺ = T + leak (0.2028 + 0.00455 T_out − 0.01142 T) + 0.00802 cooling · delivered + 0.01477 solar · sun.

    The numbers are a linear fit to the thesis's first zone, and the fields scale them by zone. The delivered power,
    `25 tanh(P / 20) (1 − 0.02 (T_out − 28)) · efficiency`, saturates and weakens in the heat.
    """

    leak: Array
    cooling: Array
    solar: Array


@implements(step, ZoneDynamics)
def _step(zones: ZoneDynamics, device: int, point: Array, following: Array, jacobian: Array, curvature: Array) -> None:
    temperature, power, outside, sun, efficiency = point[0], point[1], point[2], point[3], point[4]
    gain = 0.00802 * zones.cooling[device] * 25 * (1 - 0.02 * (outside - 28)) * efficiency
    level = math.tanh(power / 20)
    leaked = zones.leak[device] * (0.2028 + 0.00455 * outside - 0.01142 * temperature)
    following[0] = temperature + leaked + gain * level + 0.01477 * zones.solar[device] * sun
    jacobian[0, 0] = 1 - 0.01142 * zones.leak[device]
    jacobian[0, 1] = gain * (1 - level * level) / 20
    curvature[0, 0] = -level * jacobian[0, 1] / 10


class CoolingNetwork(Plant):
    """Cooled zones whose users have their own preferences, and whose summed power should follow a reference."""

    class Settings(settings.Settings):
        devices: PositiveInt = 5
        """Number of zones."""
        spread: float = Field(0.1, ge=0, lt=1)
        """How far each zone's leakage, cooling and solar gain may differ from the nominal ones, as a share."""
        day: int = Field(15, ge=1, le=31)
        """Day of July on which the closed loop starts, in pvlib's Greensboro year."""
        steps: int = Field(STEPS_PER_DAY, ge=1, le=100 * STEPS_PER_DAY)
        """Length of the closed-loop run, in steps of five minutes."""
        training_days: int = Field(7, ge=1, le=150)
        """Days of training data, which end when the closed loop starts."""
        dither: NonNegativeFloat = 8.0
        """Uniform excitation on the thermostat's power in the training data, in kW."""
        power_weight: NonNegativeFloat = 0.02
        """β in the network's cost, for five zones. It shrinks as 5 / devices, so each zone feels the same pull."""
        power_reference: tuple[float, ...] = Field((-6.4, -4.8), min_length=1)
        """Wanted net power per zone, in kW. Each level holds for `reference_period` steps, in turn."""
        reference_period: PositiveInt = 72
        violation_weight: NonNegativeFloat = 10.0
        """Cost of the squared distance outside a zone's temperature bounds."""
        sensor_noise: NonNegativeFloat = 0.01
        """Standard deviation, in K."""
        process_noise: NonNegativeFloat = 0.01
        """Standard deviation, in K a step."""
        feedback_noise: NonNegativeFloat = 0.5
        """Standard deviation of users' feedback on their discomfort."""
        feedback_period: PositiveInt = STEPS_PER_HOUR
        """Steps between two such feedbacks."""
        heat_aversion: PositiveFloat = 1.0
        """How many times more users mind being too warm than too cold."""

    signals = Signals(
        outputs=("temperature",),
        inputs=("power",),
        disturbances=("outside_air", "sun"),
        step_seconds=STEP_SECONDS,
        units={"temperature": "°C", "power": "kW", "outside_air": "°C"},
    )
    settling_rows = 2 * STEPS_PER_HOUR

    def __init__(self, settings: Any = None, seed: int = 0) -> None:
        super().__init__(settings, seed)
        self.devices, spread = self.settings.devices, self.settings.spread
        factors = self.random("zones").uniform(1 - spread, 1 + spread, (self.devices, 3))
        self.dynamics = ZoneDynamics(*(dense(factor) for factor in factors.T))
        preferred, self._coldest, self._warmest = (
            np.resize(values, (self.devices, 1)) for values in (PREFERRED, COLDEST, WARMEST)
        )
        self.rule = Rule(offset=np.full((self.devices, 1), -10.0), gain=np.array([[-4.0]]), setpoint=preferred)
        self._discomfort = Tracking(preferred[:, None], weight=self.settings.heat_aversion, weight_below=1.0)

    def training_log(self) -> Log:
        rows = self.settings.training_days * STEPS_PER_DAY
        return self._thermostat_run("training", -rows, rows)

    def validation_logs(self) -> dict[str, Log]:
        first, rows = -self.settling_rows, self.settling_rows + self.settings.steps
        test = self._thermostat_run("test", first, rows)
        shuffled = test.inputs[:, self.random("shuffle").permutation(rows)]
        episode = self._episode("shuffled", first, rows, self.rule.setpoint)
        return {"test": test, "shuffled": self.record(episode, lambda step, _: shuffled[:, step])[0]}

    def scenario(self) -> Scenario:
        chosen, rows = self.settings, self.settings.steps + LOOKAHEAD
        level = np.arange(rows) // chosen.reference_period % len(chosen.power_reference)
        task = make_task(
            devices=self.devices,
            steps=rows,
            inputs=1,
            outputs=1,
            input_lower=-MAX_COOLING,
            input_upper=0.0,
            output_lower=self._coldest[:, None],
            output_upper=self._warmest[:, None],
            violation_weight=chosen.violation_weight,
            power_weight=chosen.power_weight * 5 / self.devices,
            power_reference=self.devices * np.take(chosen.power_reference, level),
        )
        start = self.random("start").uniform(27.0, 28.0, (self.devices, 1))
        return Scenario(
            chosen.steps, self._episode("closed loop", 0, rows, start), task, self._discomfort, np.zeros(rows)
        )

    def _episode(self, name: str, first_row: int, rows: int, state: Array) -> Episode:
        chosen, weather = self.settings, load_weather("greensboro")
        start = np.datetime64(f"{TYPICAL_YEAR}-07-{chosen.day:02}", "s").astype(float)
        time = start + STEP_SECONDS * (first_row + np.arange(rows))
        outside, ghi = (
            np.interp(time + STEP_SECONDS / 2, weather.time + 1800, hourly)
            for hourly in (weather.temp_air, weather.ghi)
        )
        drivers = np.column_stack([outside, 4.2e-3 * ghi, np.ones(rows)])  # the thesis's sun peaks at 4.2
        noise = chosen.sensor_noise, chosen.process_noise, chosen.feedback_noise
        return self.episode(name, time, state, drivers, *noise, chosen.feedback_period)

    def _thermostat_run(self, name: str, first_row: int, rows: int) -> Log:
        """The thermostat with dither, and with a setpoint that is drawn anew within the bounds every three hours."""
        random, hold = self.random(f"{name} excitation"), 3 * STEPS_PER_HOUR
        setpoints = random.uniform(self._coldest, self._warmest, (rows // hold + 1, self.devices, 1))
        dither = random.uniform(-self.settings.dither, self.settings.dither, (rows, self.devices, 1))

        def thermostat(step: int, measured: Array) -> Array:
            wanted = self.rule._replace(setpoint=setpoints[step // hold])(measured) + dither[step]
            return np.clip(wanted, -MAX_COOLING, 0.0)

        return self.record(self._episode(name, first_row, rows, self.rule.setpoint), thermostat, self._discomfort)[0]
