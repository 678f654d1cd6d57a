"""What the building's controller is asked to do: Problem 6 of the paper, but for what the settings change."""

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc.errors import InputError, naming
from gpmpc.plants.base import Rule
from gpmpc.plants.building.climate import Climate
from gpmpc.plants.building.matrices import INPUTS
from gpmpc.plants.building.settings import BuildingSettings
from gpmpc.plants.schedules import Bound, Schedule, levels, sample
from gpmpc.plants.units import PRICE, SHARE
from gpmpc.plants.weather.hourly import HOUR, stamp
from gpmpc.problem.costs import Tracking
from gpmpc.problem.task import Task, make_task

MOST = (1.0, 7.2, 1.0, 23.0)
MOST_WITH_HEAT_PUMP = (1.0, 0.0, 1.0, 35.0)
PRICES = (0.0, 3.32, 7.47, 1.107)
POWER = (0.0, 1e-3, 2.25e-3, 1e-3)  # kW/m²; free cooling is priced as 2.25 W/m² of electricity
COMFORT = ({"08:00": 21.0, "18:00": None}, {"08:00": 23.0, "18:00": None})
POSSIBLE = {"room": (-50, 60), "blinds": (0, 1), "lighting": (0, 1000), "cooling": (0, 1), "heating": (0, 1000)}
POSSIBLE["occupancy"] = (0, 1)
UNITS = {"room": "°C", "blinds": SHARE, "lighting": "W/m²", "cooling": SHARE, "heating": "W/m²", "occupancy": SHARE}


def check_range(setting: str, schedule: Schedule | Bound | None, name: str) -> None:
    with naming(setting):
        values, (lowest, highest) = levels(schedule, unit=UNITS[name]), POSSIBLE[name]
        if len(wrong := values[(values < lowest) | (values > highest)]):
            raise InputError(f"holds {wrong[0]:g}, but must lie between {lowest} and {highest}.")


class Objective:
    def __init__(self, settings: BuildingSettings, climate: Climate) -> None:
        self._settings, self._climate = settings, climate
        self._reference = settings.reference.get("room", 22.0)
        most = MOST_WITH_HEAT_PUMP if settings.heat_pump else MOST
        self._defaults = {"room": (-np.inf, np.inf)} | {name: (0.0, most[i]) for i, name in enumerate(INPUTS)}
        self._bounds: dict[str, tuple[Bound | None, Bound | None]] = dict.fromkeys(INPUTS, (None, None))
        self._bounds.update([("room", COMFORT), *settings.bounds.items()])
        check_range("reference.room", self._reference, "room")
        for name, pair in self._bounds.items():
            for bound in pair:
                check_range(f"bounds.{name}", bound, name)
        # Logs are recorded within the widest range that each input ever has.
        self.least = np.array([self._levels(name, 0).min() for name in INPUTS])
        self.most = np.array([self._levels(name, 1).max() for name in INPUTS])

    def rule(self) -> Rule:
        span, chosen = self.most - self.least, self._settings.rule_setpoint
        offset, gain = self.least + span * [1.5, 0.0, -0.5, 0.2], span * [-2.0, 0.0, 1.0, -0.4]
        setpoint = levels(self._reference, unit=UNITS["room"]).max() if chosen is None else chosen
        return Rule(offset[None], gain[:, None], np.full((1, 1), setpoint))

    def task(self, time: Array, needed: int) -> Task:
        """For steps that start at `time`, of which tables must cover the first `needed`."""
        weights = dict[str, float](self._settings.weight.items())
        prices = dict(zip(INPUTS, PRICES, strict=True)) | self._settings.price
        inputs = np.stack([self._limits(name, time, needed) for name in INPUTS], axis=-1)
        room = self._limits("room", time + HOUR, needed)[..., None]
        return make_task(
            inputs=len(INPUTS),
            outputs=1,
            steps=len(time),
            input_lower=inputs[0],
            input_upper=inputs[1],
            price=np.column_stack([self._sample(price, PRICE, time, needed) for price in prices.values()]),
            input_weight=[weights.get(name, 0.001) for name in INPUTS],
            output_lower=room[0],
            output_upper=room[1],
            violation_price=self._settings.violation_price.get("room", 1000.0),
            power=POWER,
        )

    def discomfort(self, time: Array, needed: int) -> Tracking:
        reference = self._sample(self._reference, UNITS["room"], time + HOUR, needed)
        return Tracking(reference[:, None], self._settings.weight.get("room", 100.0))

    def _levels(self, name: str, side: int) -> Array:
        return levels(self._bounds[name][side], self._defaults[name][side], UNITS[name])

    def _sample(
        self, schedule: Schedule | Bound | None, unit: str, time: Array, needed: int, default: float = np.nan
    ) -> Array:
        return sample(schedule, time, default, needed, unit, self._climate.utc_offset)

    def _limits(self, name: str, time: Array, needed: int) -> Array:
        """Lower and upper bounds, (2, steps)."""
        pairs = zip(self._bounds[name], self._defaults[name], strict=True)
        limits = np.array([self._sample(bound, UNITS[name], time, needed, default) for bound, default in pairs])
        lower, upper = limits
        if (crossed := lower > upper).any():
            row = crossed.argmax()
            raise InputError(
                f"bounds.{name}: the lower bound, {lower[row]:g}, is above the upper, {upper[row]:g}, "
                f"at {stamp(time[row])}."
            )
        return limits
