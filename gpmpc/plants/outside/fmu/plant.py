"""The plant `fmu`."""

import math
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field, PositiveInt

from gpmpc import settings
from gpmpc._jit.arrays import Array
from gpmpc.errors import InputError, naming
from gpmpc.plants.outside import timed_settings as timed
from gpmpc.plants.outside.fmu.description import Description, stated
from gpmpc.plants.outside.fmu.port import FLOATS, Port, Wiring
from gpmpc.plants.outside.timed import TimedPlant
from gpmpc.problem.goal import Goal

LONGEST_SUB_STEP = 300.0
_PROBE_STEPS = 24
_UNBOUNDED = 1e30  # exporters write the largest float for no bound


class _Unit(settings.Settings):
    fmu_unit: str = ""
    """The unit that the FMU counts it in, if the FMU does not say."""


class Output(timed.Variable, _Unit):
    mean: bool = False
    """Take its mean over the sub-steps, as suits a power, in place of its value at the step's end."""


class Input(timed.Input, _Unit):
    shown_by: str | None = None
    """The variable that tells what the model's own control chose. For an input `X_u` it is by default `X_y`."""


class Disturbance(timed.Disturbance, _Unit):
    pass


class Meter(timed.Meter, _Unit):
    pass


class Fmu(TimedPlant):
    """A Functional Mock-up Unit."""

    class Settings(timed.TimedSettings):
        file: Path
        """An FMU for co-simulation in FMI 2 or 3, or the folder of an unpacked one."""
        outputs: dict[str, Output] = Field(min_length=1)  # type: ignore[assignment]
        """What is measured and controlled, by a name of your choice."""
        inputs: dict[str, Input] = Field(min_length=1)  # type: ignore[assignment]
        """What controllers set, by name. With an input `X_u`, a Boolean `X_activate` is set too."""
        disturbances: dict[str, Disturbance] = Field(default_factory=dict)  # type: ignore[assignment]
        """What is measured and can be forecast, by name. With both `values` and a `variable`, the FMU is fed them."""
        meters: dict[str, Meter] = Field(default_factory=dict)  # type: ignore[assignment]
        """The powers, or running totals of energy, that are paid for. Their cost replaces the inputs' prices."""
        parameters: dict[str, bool | int | float | str] = Field(default_factory=dict)
        """Constant values for the FMU's parameters and further inputs, in its own units."""
        sub_steps: PositiveInt | None = None
        """Calls of the FMU in a step. By default, enough for each to take at most 300 s."""

    title, packages, driver = "The FMU", ("fmpy", "pint"), "gpmpc.plants.outside.fmu.driver:run"

    @property
    def has_own_control(self) -> bool:  # type: ignore[override]
        return bool(self._wiring.inputs_shown)

    def units(self) -> dict[str, str]:
        entries = self.settings.outputs | self.settings.inputs | self.settings.disturbances
        return {name: unit for name, entry in entries.items() if (unit := self._own_unit(entry))}

    def default_goal(self) -> Goal:
        """Inputs keep the limits that the FMU states."""
        bounds = {}
        for (name, entry), port in zip(self.settings.inputs.items(), self._wiring.inputs, strict=True):
            variable = self._description.find(entry.variable)
            limits = (0, 1) if port.type == "Boolean" else (stated(variable, "min"), stated(variable, "max"))
            lower, upper = (
                None if limit is None or abs(float(limit)) > _UNBOUNDED else port.factor * float(limit) + port.offset
                for limit in limits
            )
            bounds[name] = lower, upper
        return Goal(bounds)

    def check_names(self) -> None:
        if self._wiring.disturbances:
            self.probe(min(_PROBE_STEPS, len(self.times("run"))))

    def arguments(self, time: Array) -> dict[str, Any]:
        known, step_seconds = self.known_disturbances(time, 0), self.settings.step_seconds
        return {
            "file": str(self.settings.file),
            "wiring": self._wiring,
            "start": round(float(time[0] - self.new_year), 6),
            "step_seconds": step_seconds,
            "sub_steps": self.settings.sub_steps or math.ceil(step_seconds / LONGEST_SUB_STEP),
            "fed": [values.tolist() for name, values in known.items() if self.settings.disturbances[name].variable],
        }

    @cached_property
    def _description(self) -> Description:
        return Description(self.settings.file)

    @cached_property
    def _wiring(self) -> Wiring:
        given, variables = self.settings, self._description.variables
        outputs = [self._port(f"outputs.{n}", e, "mean" if e.mean else "end") for n, e in given.outputs.items()]
        inputs = [self._port(f"inputs.{name}", entry, "end", "input") for name, entry in given.inputs.items()]
        shown, fed = [], []
        for name, entry in given.disturbances.items():
            if entry.values is None:
                shown.append(self._port(f"disturbances.{name}", entry, "mean"))
                if variables[entry.variable].causality == "input":
                    raise InputError(
                        f"disturbances.{name}: '{entry.variable}' is an input of the FMU, so it needs values."
                    )
            elif entry.variable:
                fed.append(self._port(f"disturbances.{name}", entry, "end", "input"))
        parameters = [self._parameter(name, value) for name, value in given.parameters.items()]
        controlled = [entry.variable for entry in given.inputs.values()]
        set_by_us = [
            *controlled,
            *given.parameters,
            *(e.variable for e in given.disturbances.values() if e.values is not None),
        ]
        if twice := [name for name in set_by_us if name and set_by_us.count(name) > 1]:
            raise InputError(f"inputs: the variable '{twice[0]}' is set twice, as an input, disturbance or parameter.")
        switches = {name: switch for name in set_by_us if (switch := self._beside(name, "_activate"))}
        switches = {name: switch for name, switch in switches.items() if switch not in given.parameters}
        inputs_shown = [self._shown(name, entry) for name, entry in given.inputs.items()]
        return Wiring(
            outputs=outputs,
            disturbances=shown,
            meters=[self._meter(name, entry) for name, entry in given.meters.items()],
            inputs=inputs,
            inputs_shown=list(filter(None, inputs_shown))
            if all(inputs_shown) and switches.keys() >= {*controlled}
            else [],
            switches=[self._description.port(variables[switch]) for switch in switches.values()],
            fed=fed,
            parameters=parameters,
        )

    def _own_unit(self, entry: Any) -> str:
        variable = self._description.variables.get(entry.variable)
        return entry.fmu_unit or (variable and stated(variable, "unit")) or ""

    def _port(self, key: str, entry: Any, taken: str, *causalities: str) -> Port:
        with naming(key):
            if (variable := self._description.find(entry.variable, *causalities)).type == "String":
                raise InputError(f"'{entry.variable}' holds text, not a number.")
            return self._description.port(variable, self._own_unit(entry), entry.unit, taken)

    def _beside(self, variable: str, ending: str) -> str | None:
        """BOPTEST's companion of an input `X_u`, if the FMU has it."""
        name = variable.removesuffix("_u") + ending
        return name if variable.endswith("_u") and name in self._description.variables else None

    def _shown(self, name: str, entry: Input) -> Port | None:
        if not (variable := entry.shown_by or self._beside(entry.variable, "_y")):
            return None
        shown = entry.model_copy(update={"variable": variable, "unit": entry.unit or self._own_unit(entry)})
        return self._port(f"inputs.{name}.shown_by", shown, "mean")

    def _meter(self, name: str, entry: Meter) -> Port:
        with naming(f"meters.{name}"):
            variable, unit = self._description.find(entry.variable), self._own_unit(entry) or entry.unit
            if not unit:
                raise InputError(f"the FMU states no unit for '{entry.variable}'. Give its fmu_unit, such as W or J.")
            for wanted, taken in (("kW", "mean"), ("kWh", "rise")):
                with suppress(InputError):
                    return self._description.port(variable, unit, wanted, taken)
            raise InputError(f"'{entry.variable}' is in {unit}, which is neither a power nor an energy.")

    def _parameter(self, name: str, value: Any) -> tuple[Port, Any]:
        with naming(f"parameters.{name}"):
            port = self._description.port(self._description.find(name, "parameter", "input"))
            kinds: dict[str, Any] = {"Boolean": ((bool,), "true or false"), "String": ((str,), "text")}
            kinds |= dict.fromkeys(FLOATS, ((int, float), "a number"))
            allowed, wording = kinds.get(port.type, ((int,), "a whole number"))
            if type(value) not in allowed:
                raise InputError(f"must be {wording}, not {value!r}.")
            return port, value
