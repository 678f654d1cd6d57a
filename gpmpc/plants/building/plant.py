"""The building of Smarra and D'Innocenzo (2020), section 5, as a plant."""

from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat

from gpmpc import settings
from gpmpc.arrays import Array
from gpmpc.costs import Tracking
from gpmpc.errors import InputError
from gpmpc.logs.log import Log, Signals
from gpmpc.plants.base import Episode, Plant, Rule, Scenario
from gpmpc.plants.building.disturbances import disturbances, heat_pump_delivery, hour_of_day, occupancy
from gpmpc.plants.building.matrices import DISTURBANCES, INPUTS, load_matrices
from gpmpc.plants.building.office import office
from gpmpc.plants.weather import load_weather, south_irradiance
from gpmpc.task import make_task

HOUR = 3600.0
YEAR = 8760  # rows
SPIN_UP = 122 * 24
LOOKAHEAD = 7 * 24
DITHER = np.array([0.5, 0.25, 0.125, 0.25])  # of each input's range
WeatherSource = Annotated[Literal["sand_point", "greensboro"] | Path, Field(union_mode="left_to_right")]


@cache
def _outdoors(source: str | Path, latitude: float | None, longitude: float | None) -> tuple[Array, Array]:
    """Times, and rows of air temperature, humidity and sun on the façade."""
    weather = load_weather(source, latitude, longitude)
    return weather.time, np.column_stack([weather.temp_air, weather.relative_humidity, south_irradiance(weather)])


def _month(time: Array) -> Array:
    return time.astype("datetime64[s]").astype("datetime64[M]").astype(int) % 12 + 1


class Building(Plant):
    """An office room with blinds, lights, free cooling and a radiator, of whose 12 states one is measured."""

    class Settings(settings.Settings):
        matrices: Path | None = None
        """A file with your own building's matrices. By default, the project's own office."""
        weather: WeatherSource = "sand_point"
        """`sand_point`, `greensboro`, or a file."""
        test_weather: WeatherSource | None = None
        """Other weather for the test weeks."""
        latitude: float | None = Field(None, ge=-90, le=90)
        """Degrees north. A weather table needs it."""
        longitude: float | None = Field(None, ge=-180, le=180)
        """Degrees east. A weather table needs it."""
        test_start: str = Field("01-02", pattern=r"^(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])$")
        """First day of the test, as MM-DD."""
        test_days: int = Field(21, ge=1, le=300)
        """Length of the test."""
        training_months: tuple[Annotated[int, Field(ge=1, le=12)], ...] | None = Field(None, min_length=1)
        """Months to learn from. By default all but May and those of the test."""
        dither: NonNegativeFloat = 1.0
        """Scale of the random excitation on the rule's inputs in the logs."""
        sensor_noise: NonNegativeFloat = 0.05
        """Standard deviation, in K."""
        heat_pump: bool = False
        """Heat with up to 35 W/m² from a heat pump that weakens in the cold and defrosts. The lights stay off."""

    power_unit = "kW/m²"
    signals = Signals(
        outputs=("room",),
        inputs=INPUTS,
        disturbances=DISTURBANCES,
        step_seconds=HOUR,
        units={"room": "°C", "lighting": "W/m²", "heating": "W/m²"}
        | dict(zip(DISTURBANCES, ["W/m²", "W/m²", "lx", "lx", "W/m²", "W/m²", "°C", "°C"], strict=True)),
    )
    settling_rows = 48

    def __init__(self, settings: Any = None, seed: int = 0) -> None:
        super().__init__(settings, seed)
        self.dynamics = office() if self.settings.matrices is None else load_matrices(self.settings.matrices)
        self._most = most = np.array([1.0, 0.0, 1.0, 35.0] if self.settings.heat_pump else [1.0, 7.2, 1.0, 23.0])
        offset, gain = most * [1.5, 0.0, -0.5, 0.2], most * [-2.0, 0.0, 1.0, -0.4]
        self.rule = Rule(offset[None], gain[:, None], np.full((1, 1), 22.0))

    def training_log(self) -> Log:
        time = self._source(self.settings.weather)[0]
        wanted = np.flatnonzero(np.isin(_month(time), self._training_months()))
        if not len(wanted):
            raise InputError(f"{self.settings.weather}: has no rows in the training months.")
        episode = self._episode("training", time[wanted[0]] + HOUR * np.arange(-SPIN_UP, wanted[-1] - wanted[0] + 1))
        return self._under_rule(episode, self.settings.dither, "training")[0].rows(SPIN_UP + wanted - wanted[0])

    def validation_logs(self) -> dict[str, Log]:
        episode = self._test_episode(-self.settling_rows, 24 * self.settings.test_days + 1, self._settled)
        test = self._under_rule(episode, self.settings.dither, "test")[0]
        shuffled = test.inputs[:, self.random("shuffle").permutation(len(test))]
        return {"test": test, "shuffled": self.record(episode, lambda step, _: shuffled[:, step])[0]}

    def scenario(self) -> Scenario:
        steps = 24 * self.settings.test_days
        warm_up, state = self._under_rule(self._test_episode(-self.settling_rows, 0, self._settled))
        episode = self._test_episode(0, min(steps + LOOKAHEAD, self._test_rows()), state)
        hour = hour_of_day(episode.time + HOUR)[:, None]
        by_day = (hour >= 8) & (hour < 18)
        task = make_task(
            inputs=len(INPUTS),
            outputs=1,
            steps=len(hour),
            input_lower=0.0,
            input_upper=self._most,
            price=[0.0, 3.32, 7.47, 1.107],
            input_weight=0.001,
            output_lower=np.where(by_day, 21.0, -np.inf),
            output_upper=np.where(by_day, 23.0, np.inf),
            violation_price=1000.0,
            power=[0.0, 1e-3, 2.25e-3, 1e-3],  # free cooling is priced as 2.25 W/m² of electricity
        )
        return Scenario(steps, episode, task, Tracking([22.0], 100.0), np.zeros(len(hour)), warm_up)

    def check(self, horizon: int) -> None:
        self._training_months()
        if (rows := self._test_rows()) < (needed := 24 * self.settings.test_days + horizon):
            raise InputError(
                f"{self.settings.test_weather or self.settings.weather}: the test needs {needed} hourly rows from "
                f"{self.settings.test_start} on, with its horizon; there are {rows}."
            )

    def _source(self, source: str | Path) -> tuple[Array, Array]:
        return _outdoors(source, self.settings.latitude, self.settings.longitude)

    @cached_property
    def _test_start(self) -> float:
        source = self.settings.test_weather or self.settings.weather
        time = self._source(source)[0]
        stamps = np.datetime_as_string(time.astype("datetime64[s]"), "h")
        starts = time[np.char.endswith(stamps, f"{self.settings.test_start}T00")]
        if not len(starts):
            raise InputError(
                f"{source}: runs from {stamps[0]} to {stamps[-1]}, without the test's first day, {self.settings.test_start}."
            )
        return float(starts[0])

    def _test_rows(self) -> int:
        """Rows from the test's start on. A whole year goes round and round."""
        time = self._source(self.settings.test_weather or self.settings.weather)[0]
        return YEAR if len(time) >= YEAR else int((time >= self._test_start).sum())

    def _training_months(self) -> list[int]:
        tested = set(_month(self._test_start + HOUR * np.arange(24 * self.settings.test_days)).tolist())
        months = set(self.settings.training_months or set(range(1, 13)) - tested - {5})
        if months & tested and self.settings.test_weather in (None, self.settings.weather):
            raise InputError(f"training_months holds month {min(months & tested)}, in which the test runs.")
        return sorted(months)

    @cached_property
    def _settled(self) -> Array:
        """The state after four months under the rule, when the rows before the test begin."""
        return self._under_rule(self._test_episode(-self.settling_rows - SPIN_UP, -self.settling_rows, None))[1]

    def _test_episode(self, first: int, end: int, state: Array | None) -> Episode:
        """Rows counted from the test's start. All are cut from one run, so that they meet the same people and noise."""
        before = self.settling_rows + SPIN_UP
        whole, rows = self._around_test, slice(before + first, before + end)
        cut = (series[:, rows].copy() for series in whole[2:])
        return Episode(whole.time[rows], whole.state if state is None else state, *cut)

    @cached_property
    def _around_test(self) -> Episode:
        rows = np.arange(-self.settling_rows - SPIN_UP, 24 * self.settings.test_days + LOOKAHEAD)
        return self._episode("test", self._test_start + HOUR * rows, self.settings.test_weather)

    def _episode(self, name: str, time: Array, preferred: str | Path | None = None) -> Episode:
        """Outside its own dates the weather repeats, year by year if it is that long. `preferred` weather comes first."""
        own_time, outdoors = self._source(self.settings.weather)
        rows = np.rint((time - own_time[0]) / HOUR).astype(np.int64)
        period = min(YEAR, max(len(own_time) // 24 * 24, 1))
        outdoors = outdoors[np.where((rows >= 0) & (rows < len(own_time)), rows, rows % period)]
        if preferred is not None:
            other_time, other = self._source(preferred)
            outdoors[np.isin(time, other_time)] = other[np.isin(other_time, time)]
        air, humidity, south = outdoors.T
        logged = disturbances(air, humidity, south, occupancy(time, self.random(f"{name} occupancy")))
        delivered = heat_pump_delivery(air) if self.settings.heat_pump else np.ones(len(time))
        state = np.full(len(self.dynamics.A), 22.0)
        return self.episode(name, time, state, np.column_stack([logged, delivered]), self.settings.sensor_noise)

    def _under_rule(self, episode: Episode, dither: float = 0.0, name: str = "") -> tuple[Log, Array]:
        shape = (len(episode.time), 1, len(INPUTS))
        excitation = dither * DITHER * self._most * self.random(f"{name} dither").uniform(-1, 1, shape)
        return self.record(
            episode,
            lambda step, measured: np.minimum(np.maximum(self.rule(measured) + excitation[step], 0), self._most),
        )
