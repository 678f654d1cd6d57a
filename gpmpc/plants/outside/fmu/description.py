"""An FMU's variables and their units, from its description alone: none of its code runs here."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from gpmpc.errors import InputError, suggest
from gpmpc.plants.outside.fmu.port import Port

_BASE_UNITS = ("kg", "m", "s", "A", "K", "mol", "cd", "rad")


class Description:
    def __init__(self, file: Path) -> None:
        import fmpy

        try:
            self.model = fmpy.read_model_description(file, validate=False)
        except Exception as error:  # of the archive, the XML or its content
            raise InputError(f"file: {file} is not an FMU, or an unpacked one ({error}).") from None
        if self.model.fmiVersion.startswith("1") or self.model.coSimulation is None:
            raise InputError(f"file: {file} must be exported for co-simulation, in FMI 2 or 3.")
        platforms = fmpy.supported_platforms(str(file))  # which overlooks binaries for Linux on ARM
        if fmpy.platform not in platforms and fmpy.platform_tuple != "aarch64-linux":
            raise InputError(
                f"file: {file} has no binary for {fmpy.platform}, but only: {', '.join(platforms) or 'none'}. "
                "Export it for this platform, or build its C code with `fmpy compile`."
            )
        self.variables: dict[str, Any] = {variable.name: variable for variable in self.model.modelVariables}

    def find(self, name: str, *causalities: str) -> Any:
        """The scalar variable of this name, which must have one of the `causalities` if any are given."""
        fitting = [known for known, each in self.variables.items() if not causalities or each.causality in causalities]
        if name not in self.variables:
            raise InputError(f"the FMU has no variable '{name}'. {suggest(name, fitting, 3)}")
        if name not in fitting:
            raise InputError(
                f"'{name}' cannot be set, since its causality is {self.variables[name].causality}, not "
                f"{' or '.join(causalities)}. {suggest(name, fitting, 3)}"
            )
        if self.variables[name].dimensions or self.variables[name].type in ("Binary", "Clock"):
            raise InputError(f"'{name}' is an array, a clock or binary data, and only single values can be used.")
        return self.variables[name]

    def port(self, variable: Any, own_unit: str = "", unit: str = "", taken: Any = "end") -> Port:
        """For a variable in `own_unit` that we count in `unit`. If either is unknown, nothing is converted."""
        kind = variable.type
        if kind == "Enumeration":
            kind = "Integer" if self.model.fmiVersion.startswith("2") else "Int64"
        factor, offset = self._conversion(own_unit, unit) if own_unit and unit and own_unit != unit else (1.0, 0.0)
        return Port(
            kind, variable.valueReference, factor, 0.0 if stated(variable, "relativeQuantity") else offset, taken
        )

    def _conversion(self, source: str, target: str) -> tuple[float, float]:
        """By the FMU's own definitions where it has them, and otherwise by the units' names."""
        defined = {unit.name: unit for unit in self.model.unitDefinitions}
        for shown in defined[source].displayUnits if source in defined else ():
            if shown.name == target:
                return shown.factor, shown.offset
        try:
            zero, one = (_units().Quantity(*_in_si(value, source, defined)) for value in (0.0, 1.0))
            start, end = (_units().Quantity(*_in_si(value, target, defined)).to(zero.units).m for value in (0.0, 1.0))
        except Exception:  # Pint's parser raises all kinds
            raise InputError(
                f"'{source}' cannot be converted to '{target}'. Write units as in degC, kW or m3/h."
            ) from None
        return (one.m - zero.m) / (end - start), (zero.m - start) / (end - start)


def stated(variable: Any, attribute: str) -> Any:
    """An attribute of the variable, or else of its declared type."""
    value = getattr(variable, attribute, None)
    return value if value not in (None, False) else getattr(variable.declaredType, attribute, None)


def _in_si(value: float, unit: str, defined: dict[str, Any]) -> tuple[float, str]:
    """The value and a unit that Pint knows."""
    base = defined[unit].baseUnit if unit in defined else None
    if base is not None and (
        powers := [f"{name}**{getattr(base, name)}" for name in _BASE_UNITS if getattr(base, name)]
    ):
        return base.factor * value + base.offset, "*".join(powers)
    # Modelica writes kg.m-3 for kg*m**-3.
    return value, "" if unit == "1" else re.sub(r"(?<=[a-zA-Z])(-?\d+)\b", r"**\1", unit).replace(".", "*")


@cache
def _units() -> Any:
    import pint

    return pint.UnitRegistry()
