"""Variables, meters and actuators of a running EnergyPlus, found by name and put in the user's units."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from functools import partial
from typing import Any

from gpmpc.errors import InputError
from gpmpc.plants.units import convert

Point = dict[str, str]
"""As in the plant's settings: `variable` and `key`, `meter`, or `component`, `control` and `key`; and a `unit`."""


class UnknownVariableError(Exception):
    """EnergyPlus tells which variables a model has only when its run has ended."""


class Reader:
    """One value for each control step, from those of its time steps, which `read` gives in EnergyPlus's unit."""

    def __init__(self, read: Callable[[], float], scale: float, offset: float, summed: bool) -> None:
        self.read, self.summed, self._scale, self._offset = read, summed, scale, offset
        self.samples: list[float] = []

    def take(self) -> float:
        """The sum or the mean of the samples, which it forgets. Without any, the present value."""
        samples = self.samples or [self.read()]
        value = sum(samples) / (1 if self.summed else len(samples))
        samples.clear()
        return self._scale * value + self._offset


class Writer:
    def __init__(self, functions: Any, state: Any, handle: int, scale: float, offset: float) -> None:
        self._functions, self._actuator, self._scale, self._offset = functions, (state, handle), scale, offset
        self._written: float | None = None

    def write(self, value: float | None) -> None:
        """None gives the actuator back to the model."""
        if value is not None:
            self._written = (value - self._offset) / self._scale
            self._functions.setActuatorValue(*self._actuator, self._written)
        elif self._written is not None:
            self._written = None
            self._functions.resetActuator(*self._actuator)

    def overruled(self) -> bool:
        return self._written is not None and self._functions.getActuatorValue(*self._actuator) != self._written


class Points:
    """Values pass through the C functions themselves, since their Python wrappers take longer than they do."""

    def __init__(self, exchange: Any, state: Any, step_seconds: float) -> None:
        self._exchange, self._state, self._step_seconds = exchange, state, step_seconds
        self._listed = exchange.get_api_data(state)

    def reader(self, point: Point) -> Reader:
        if point.get("meter"):
            meters = self._of("OutputMeter")
            found = _find("meter", point["meter"], {each.key or each.name: each for each in meters})
            # Some versions give -1 for the first meter, whose handle is 0.
            handle = max(self._exchange.get_meter_handle(self._state, point["meter"]), 0)
            read = partial(self._exchange.api.getMeterValue, self._state, handle)
            return Reader(read, *self._conversion(point["meter"], found.unit, point["unit"]), summed=True)
        name = point["variable"]
        keys = {each.key: each for each in self._of("OutputVariable") if each.name.upper() == name.upper()}
        if not keys:
            raise UnknownVariableError(name)
        found = _find(f"key of '{name}' named", point["key"], keys)
        if found.unit == "J":
            raise InputError(f"'{name}' is summed over EnergyPlus's own time steps. Name its rate, or a meter.")
        handle = self._exchange.get_variable_handle(self._state, name, point["key"])
        read = partial(self._exchange.api.getVariableValue, self._state, handle)
        return Reader(read, *self._conversion(name, found.unit, point["unit"]), summed=False)

    def writer(self, point: Point) -> Writer:
        component, control, key = point["component"], point["control"], point["key"]
        actuators = self._of("Actuator")
        for what, field, name in (
            ("actuated component", "name", component),
            (f"control of '{component}' named", "type", control),
            (f"key of '{component}' named", "key", key),
        ):
            found = _find(what, name, {getattr(each, field): each for each in actuators})
            actuators = [each for each in actuators if getattr(each, field).upper() == name.upper()]
        handle = self._exchange.get_actuator_handle(self._state, component, control, key)
        scale, offset = self._conversion(control, found.unit.strip("[ ]"), point["unit"])
        return Writer(self._exchange.api, self._state, handle, scale, offset)

    def _of(self, what: str) -> list[Any]:
        return [each for each in self._listed if each.what == what]

    def _conversion(self, name: str, own: str, wanted: str) -> tuple[float, float]:
        try:
            zero, one = (convert(name, value, own, wanted, self._step_seconds) for value in (0.0, 1.0))
        except InputError:
            raise InputError(f"'{name}' is in {own}, which cannot be converted to {wanted}.") from None
        return one - zero, zero


def unknown(complaint: str, name: str, known: Iterable[str]) -> InputError:
    by_upper = {each.upper(): each for each in known}
    nearest = ", ".join(f"'{by_upper[each]}'" for each in get_close_matches(name.upper(), by_upper, 4, cutoff=0))
    return InputError(f"{complaint} '{name}'. The nearest: {nearest or 'none'}.")


def _find(what: str, name: str, known: dict[str, Any]) -> Any:
    for spelling, found in known.items():
        if spelling.upper() == name.upper():
            return found
    raise unknown(f"the model has no {what}", name, known)
