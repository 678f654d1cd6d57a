"""A control problem in the user's terms: bounds, references, weights and prices by signal name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpmpc._jit.arrays import Array
from gpmpc.errors import InputError, suggest
from gpmpc.logs.habits import Habits
from gpmpc.logs.log import Signals
from gpmpc.problem.costs import Tracking
from gpmpc.problem.task import Task, make_task, median_size

Bounds = Mapping[str, tuple[ArrayLike | None, ArrayLike | None]]
VIOLATION_FACTOR = 100.0


@dataclass(frozen=True)
class Goal:
    """What one device should do. A bound, reference or price is a number, or one for each step (the last holds).

    With `e` the distance of an output outside its bounds, a step costs

        weight · (output − reference)² + weight · input² + price · input + violation_price · e.
    """

    bounds: Bounds
    """Lower and upper. Every input needs both, and they are hard. An output's are soft, and either may be None."""
    reference: Mapping[str, ArrayLike] = field(default_factory=dict)
    """By output."""
    weight: Mapping[str, float] = field(default_factory=dict)
    """By output or input. It is 1 for an output with a reference, and otherwise 0."""
    price: Mapping[str, ArrayLike] = field(default_factory=dict)
    """By input: the cost of one unit for one step."""
    violation_price: Mapping[str, float] = field(default_factory=dict)
    """By output. By default, a violation as large as the output's largest change in a step costs 100 times the most
    that the rest of a step can cost at the median prices."""

    def build(self, signals: Signals, habits: Habits | None = None) -> tuple[Task, Tracking]:
        """The task and the discomfort, or an `InputError` that names what is wrong.

        `habits` give the outputs' scales, which are otherwise 1.
        """
        outputs, inputs = signals.outputs, signals.inputs
        check_names("bounds", self.bounds, outputs + inputs)
        check_names("reference", self.reference, outputs)
        check_names("weight", self.weight, outputs + inputs)
        check_names("price", self.price, inputs)
        check_names("violation_price", self.violation_price, outputs)
        for name in outputs:
            if self.weight.get(name) and name not in self.reference:
                raise InputError(f"weight: '{name}' has a weight but no reference.")
        lower, upper = self._limits(signals)
        price = _finite("price", schedule("price", self.price, inputs, 0.0))
        reference = _finite("reference", schedule("reference", self.reference, outputs, 0.0))
        weight = _constants("weight", dict.fromkeys(self.reference, 1.0) | dict(self.weight), outputs + inputs, 0.0)
        steps, split = max(len(lower), len(price)), len(outputs)
        lower, upper, price = (_lengthen(array, steps) for array in (lower, upper, price))
        reach = np.maximum(np.abs(lower), np.abs(upper))[:, split:].max(axis=0)
        span, pace = _scales(habits, split)
        usual_price = np.array([median_size(self.price.get(name, 0.0)) for name in inputs])
        stakes = usual_price @ reach + weight @ np.r_[span, reach] ** 2
        default = dict(zip(outputs, VIOLATION_FACTOR * (stakes or 1.0) / pace, strict=True))
        given = {name: value for name, value in self.violation_price.items() if value is not None}
        task = make_task(
            inputs=len(inputs),
            outputs=len(outputs),
            steps=steps,
            input_lower=lower[:, split:],
            input_upper=upper[:, split:],
            output_lower=lower[:, :split],
            output_upper=upper[:, :split],
            price=price,
            input_weight=weight[split:],
            violation_price=_constants("violation_price", default | given, outputs, 0.0),
        )
        return task, Tracking(reference, weight[:split])

    def _limits(self, signals: Signals) -> tuple[Array, Array]:
        """Lower and upper bounds (steps, outputs + inputs)."""
        names = signals.outputs + signals.inputs
        for name, pair in self.bounds.items():
            if isinstance(pair, str) or not isinstance(pair, Sequence | np.ndarray) or len(pair) != 2:
                raise InputError(f"bounds: '{name}' needs a pair (lower, upper), not {pair!r}.")
        lower, upper = (
            schedule("bounds", {name: pair[side] for name, pair in self.bounds.items()}, names, absent)
            for side, absent in enumerate((-np.inf, np.inf))
        )
        lower, upper = _lengthen(lower, len(upper)), _lengthen(upper, len(lower))
        for name, least, most in zip(names, lower.T, upper.T, strict=True):
            if name in signals.inputs and not np.isfinite([least, most]).all():
                raise InputError(f"bounds: the input '{name}' needs a finite lower and upper bound.")
            if not (least <= most).all() or np.isposinf(least).any() or np.isneginf(most).any():
                raise InputError(f"bounds: '{name}' needs a lower bound that is not above its upper one, and no NaN.")
        return lower, upper


def check_names(what: str, given: Any, known: Sequence[str]) -> None:
    if not isinstance(given, Mapping):
        raise InputError(f"{what}: expected values by signal name, but got {given!r}.")
    for name in given:
        if name not in known:
            raise InputError(f"{what}: '{name}' is not one of its signals. {suggest(str(name), known)}")


def schedule(what: str, by_name: Mapping[str, Any], names: Sequence[str], absent: float) -> Array:
    """Numbers or sequences as columns (steps, names). A short one keeps its last value."""
    columns = []
    for name in names:
        value = by_name.get(name)
        try:
            column = np.array(absent if value is None else value, np.float64, ndmin=1)
        except (TypeError, ValueError):
            raise InputError(f"{what}: '{name}' must be a number or a sequence of numbers, not {value!r}.") from None
        if column.ndim > 1 or not column.size:
            raise InputError(f"{what}: '{name}' must be a number or one for each step, but has shape {column.shape}.")
        columns.append(column)
    table = np.empty((max(map(len, columns), default=1), len(names)))
    for index, column in enumerate(columns):
        table[: len(column), index], table[len(column) :, index] = column, column[-1]
    return table


def _scales(habits: Habits | None, outputs: int) -> Array:
    """Each output's range, and its largest change in a step: (2, outputs)."""
    if habits is None:
        return np.ones((2, outputs))
    scales = np.array([habits.most - habits.least, habits.largest_change])[:, :outputs]
    return np.where(scales > 0, scales, 1.0)


def _constants(what: str, by_name: Mapping[str, float], names: Sequence[str], absent: float) -> Array:
    table = _finite(what, schedule(what, by_name, names, absent))
    if len(table) > 1 or (table < 0).any():
        raise InputError(f"{what}: each must be a single number, and not negative.")
    return table[0]


def _finite(what: str, table: Array) -> Array:
    if not np.isfinite(table).all():
        raise InputError(f"{what}: must hold finite numbers.")
    return table


def _lengthen(table: Array, steps: int) -> Array:
    return table if len(table) >= steps else table[np.minimum(np.arange(steps), len(table) - 1)]
