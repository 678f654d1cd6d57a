"""One run of EnergyPlus, in the simulator's process. EnergyPlus calls back at the end of each of its time steps."""

import re
import sys
from datetime import UTC, date, datetime
from itertools import repeat
from pathlib import Path
from typing import Any

from gpmpc.errors import InputError, SimulatorError, naming
from gpmpc.plants.outside.child import Link
from gpmpc.plants.outside.energyplus.house import house
from gpmpc.plants.outside.energyplus.model import write_model
from gpmpc.plants.outside.energyplus.points import Point, Points, Reader, UnknownVariableError, unknown

HOUSE = "house"
_DAY = 86400
_WEATHER_RUN = 3  # of `kind_of_sim`; the others are design days and sizing
_MOST_ERROR_LINES = 12


def command_line(model: str, weather: str, start: int, end: int, step_seconds: int, special_days: bool) -> list[str]:
    """Write the model into the working folder, to run from the midnight before `start`, and say how to run it."""
    source = Path(model)
    if model == HOUSE:
        (source := Path("house.idf").resolve()).write_text(house())
    return ["--weather", weather, *write_model(source, _date(start - 1), _date(end - 1), step_seconds, special_days)]


def run(
    link: Link,
    root: str,
    simulation: dict[str, Any],
    readings: dict[str, dict[str, Point]],
    actuators: dict[str, Point],
) -> None:
    """`simulation` is as `command_line` takes it. Until its start, the model is under its own control."""
    sys.path.insert(0, root)
    from pyenergyplus.api import EnergyPlusAPI

    arguments = command_line(**simulation)
    api = EnergyPlusAPI()
    state = api.state_manager.new_state()
    api.runtime.set_console_output_status(state, False)
    for name in {point.get("variable") for points in readings.values() for point in points.values()} - {None}:
        api.exchange.request_variable(state, name, "*")  # every key, so that a misspelt one can be told the others
    stepper = _Stepper(link, api, simulation["start"], simulation["step_seconds"], readings, actuators)
    api.runtime.callback_end_zone_timestep_after_zone_reporting(state, stepper.after_time_step)
    api.runtime.run_energyplus(state, arguments)
    if stepper.unknown_variable:
        names = re.findall(r"^(?:Zone|HVAC),\w+,(.*) \[", _written("eplusout.rdd"), re.MULTILINE)
        place, variable = stepper.unknown_variable
        raise unknown(f"{place}: the model has no variable", variable, names)
    complaints = _complaints(_written("eplusout.err") + _written("expandedidf.err"))
    if not stepper.began:
        raise InputError(f"EnergyPlus cannot run {simulation['model']} with {simulation['weather']}:\n{complaints}")
    raise SimulatorError(f"stopped before the run's end:\n{complaints}")


class _Stepper:
    """Gathers EnergyPlus's time steps into control steps, and waits for the inputs between these."""

    def __init__(
        self,
        link: Link,
        api: Any,
        start: int,
        step_seconds: int,
        readings: dict[str, dict[str, Point]],
        actuators: dict[str, Point],
    ) -> None:
        self._link, self._api, self._readings, self._actuators = link, api, readings, actuators
        self._time, self._start, self._step_seconds = (start - 1) // _DAY * _DAY, start, step_seconds
        self.began = False
        self.unknown_variable: tuple[str, ...] = ()
        """Its place in the settings, and its name."""

    def after_time_step(self, state: Any) -> None:
        exchange = self._api.exchange
        if not self.began and (
            self.unknown_variable
            or exchange.warmup_flag(state)
            or exchange.kind_of_sim(state) != _WEATHER_RUN
            or not exchange.api_data_fully_ready(state)
        ):
            return
        try:
            if self.began or self._begin(state):
                self._advance(state)
        except BaseException:
            with self._link.guarded():  # an error cannot pass through EnergyPlus's own frames
                raise

    def _begin(self, state: Any) -> bool:
        points = Points(self._api.exchange, state, self._step_seconds)
        self._tick = 3600 // self._api.exchange.num_time_steps_in_hour(state)
        self._writers = {}
        for name, point in self._actuators.items():
            with naming(f"inputs.{name}"):
                self._writers[name] = points.writer(point)
        self._readers: dict[str, list[Reader]] = {group: [] for group in self._readings}
        for group, named in self._readings.items():
            for name, point in named.items():
                try:
                    with naming(f"{group}.{name}"):
                        self._readers[group].append(points.reader(point))
                except UnknownVariableError:
                    self.unknown_variable = f"{group}.{name}", point["variable"]
                    self._api.runtime.stop_simulation(state)
                    return False
        self._watch(own_control=True)
        self.began = True
        return True

    def _watch(self, own_control: bool) -> None:
        """Outputs are read at a control step's end, except meters; all else in each time step."""
        self._own_control = own_control
        self._watched = {group: own for group, own in self._readers.items() if group != "inputs" or own_control}
        self._sampled = [
            (reader.samples.append, reader.read)
            for group, readers in self._watched.items()
            for reader in readers
            if reader.summed or group != "outputs"
        ]

    def _advance(self, state: Any) -> None:
        if not self._time % _DAY and self._api.exchange.day_of_month(state) != _date(self._time).day:
            raise InputError(f"The weather file has no {_date(self._time):%d %B}. Choose other dates, or another year.")
        self._time += self._tick
        if self._time <= self._start - self._step_seconds:
            return
        for keep, read in self._sampled:
            keep(read())
        if (self._time - self._start) % self._step_seconds:
            return
        inputs = self._link.exchange({group: list(map(Reader.take, own)) for group, own in self._watched.items()})
        for (name, writer), value in zip(self._writers.items(), inputs or repeat(None), strict=False):
            if writer.overruled():
                raise InputError(f"inputs.{name}: a program in the model sets this actuator too, and overrules ours.")
            writer.write(value)
        if self._own_control != (inputs is None):
            self._watch(inputs is None)


def _date(time: float) -> date:
    return datetime.fromtimestamp(time, UTC).date()


def _written(file: str) -> str:
    return Path(file).read_text("latin-1") if Path(file).exists() else ""


def _complaints(errors: str) -> str:
    """The first severe errors with the lines that explain them, and the fatal one."""
    severe = re.findall(r"^ *\*\* +Severe +\*\*.*(?:\n *\*\* +~~~ +\*\*.*)*", errors, re.MULTILINE)
    lines = "\n".join(severe).splitlines()[:_MOST_ERROR_LINES] + re.findall(r"\*\* +Fatal +\*\*.*", errors)
    return "\n".join(line.strip()[:300] for line in lines) or "It gave no reason."
