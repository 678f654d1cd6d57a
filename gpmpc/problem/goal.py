"""A control problem in the user's terms: bounds, references, weights and prices by signal name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpmpc._jit.arrays import Array
from gpmpc.errors import InputError, require_known, suggest
from gpmpc.logs.habits import Habits
from gpmpc.logs.log import Signals
from gpmpc.problem.costs import Tracking
from gpmpc.problem.schedules import rows_from
from gpmpc.problem.task import Task, make_task, median_size

VIOLATION_FACTOR = 100.0


class Term(NamedTuple):
    """What a field of `Goal` holds. The plants' settings and `LiveController.change` follow from it."""

    by: str  # output, input or signal
    kind: str  # bounds, schedule or number
    meaning: str

    def signals(self, outputs: tuple[str, ...], inputs: tuple[str, ...]) -> tuple[str, ...]:
        return {"output": outputs, "input": inputs, "signal": outputs + inputs}[self.by]


def _term(by: str, kind: str, meaning: str, default: Any = dict) -> Any:
    return field(default_factory=default, metadata={"term": Term(by, kind, meaning)})


Bounds = Mapping[str, tuple[ArrayLike | None, ArrayLike | None]]
Schedules = Mapping[str, ArrayLike]
Numbers = Mapping[str, float]


@dataclass(frozen=True)
class Goal:
    """What one device should do. A bound, reference or price is a number, or one for each step (the last holds).

    With `e` the distance of an output outside its bounds, and `change` an input's since the last step, a step costs

        weight · (output − reference)² + weight · input² + price · input + rate_weight · change² + violation_price · e.

    Every input needs both bounds, and either of an output's may be None. The weight is by default 1 for an output with
    a reference, and otherwise 0. By default, a violation as large as the output's largest change in a step costs 100
    times the most that the rest of a step can cost at the median prices.
    """

    bounds: Bounds = _term("signal", "bounds", "Lower and upper, by output (soft) or input (hard).", MISSING)
    reference: Schedules = _term("output", "schedule", "By output.")
    weight: Numbers = _term("signal", "number", "Of an output's squared error, or of an input's square.")
    price: Schedules = _term("input", "schedule", "By input: the cost of one unit for one step.")
    violation_price: Numbers = _term("output", "number", "By output: the cost of one unit out of bounds for one step.")
    rate: Numbers = _term("input", "number", "By input: its largest change in a step.")
    rate_weight: Numbers = _term("input", "number", "By input: the weight of its squared change in a step.")

    def changed(self, **terms: Mapping[str, Any] | None) -> "Goal":
        """The same, but with these values for the signals that they name."""
        for key, given in terms.items():
            require_known([key], TERMS, "A goal has no")
            if given is not None:
                self = replace(self, **{key: {**getattr(self, key), **_by_name(key, given)}})
        return self

    def with_schedules(self, convert: Callable[[str, str, Any, int], Any]) -> "Goal":
        """The same, with `convert(field, signal, schedule, side)` for each schedule. An upper bound's side is 1."""

        def converted(key: str, name: str, value: Any) -> Any:
            if TERMS[key].kind == "bounds":
                return tuple(convert(key, name, bound, side) for side, bound in enumerate(value))
            return convert(key, name, value, 0) if TERMS[key].kind == "schedule" else value

        terms = vars(self).items()
        return Goal(**{key: {name: converted(key, name, given[name]) for name in given} for key, given in terms})

    def usual_prices(self) -> dict[str, float]:
        return {name: median_size(prices) for name, prices in self.price.items()}

    def build(
        self, signals: Signals, habits: Habits | None = None, usual_prices: Numbers | None = None
    ) -> tuple[Task, Tracking]:
        """The task and the discomfort, or an `InputError` that names what is wrong.

        `habits` give the outputs' scales, which are otherwise 1. `usual_prices` take the place of its own.
        """
        outputs, inputs = signals.outputs, signals.inputs
        for key, term in TERMS.items():
            check_names(key, getattr(self, key), term.signals(outputs, inputs))
        for name in outputs:
            if self.weight.get(name) and name not in self.reference:
                raise InputError(f"weight: '{name}' has a weight but no reference.")
        lower, upper = self._limits(signals)
        price = _finite("price", schedule("price", self.price, inputs, 0.0))
        reference = _finite("reference", schedule("reference", self.reference, outputs, 0.0))
        weight = _constants("weight", dict.fromkeys(self.reference, 1.0) | dict(self.weight), outputs + inputs, 0.0)
        rate = _constants("rate", self.rate, inputs, np.inf)
        rate_weight = _constants("rate_weight", self.rate_weight, inputs, 0.0)
        steps, split = max(len(lower), len(price)), len(outputs)
        lower, upper, price = (rows_from(table, 0, steps, axis=0) for table in (lower, upper, price))
        size = np.maximum(np.abs(lower), np.abs(upper))[:, split:].max(axis=0)
        change = np.minimum(rate, (upper.max(axis=0) - lower.min(axis=0))[split:])
        span, pace = _scales(habits, split)
        usual_price = schedule("price", self.usual_prices() | dict(usual_prices or {}), inputs, 0.0)[0]
        stakes = usual_price @ size + weight @ np.r_[span, size] ** 2 + rate_weight @ change**2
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
            rate=rate,
            rate_weight=rate_weight,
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
        lower, upper = (rows_from(side, 0, max(len(lower), len(upper)), axis=0) for side in (lower, upper))
        for name, least, most in zip(names, lower.T, upper.T, strict=True):
            if name in signals.inputs and not np.isfinite([least, most]).all():
                raise InputError(f"bounds: the input '{name}' needs a finite lower and upper bound.")
            if not (least <= most).all() or np.isposinf(least).any() or np.isneginf(most).any():
                raise InputError(f"bounds: '{name}' needs a lower bound that is not above its upper one, and no NaN.")
        return lower, upper


TERMS: dict[str, Term] = {each.name: each.metadata["term"] for each in fields(Goal)}


def _by_name(what: str, given: Any) -> Mapping[str, Any]:
    if not isinstance(given, Mapping):
        raise InputError(f"{what}: expected values by signal name, but got {given!r}.")
    return given


def check_names(what: str, given: Any, known: Sequence[str]) -> None:
    for name in _by_name(what, given):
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
        table[:, index] = rows_from(column, 0, len(table), axis=0)
    return table


def _scales(habits: Habits | None, outputs: int) -> Array:
    """Each output's range, and its largest change in a step: (2, outputs)."""
    if habits is None:
        return np.ones((2, outputs))
    scales = np.array([habits.most - habits.least, habits.largest_change])[:, :outputs]
    return np.where(scales > 0, scales, 1.0)


def _constants(what: str, by_name: Mapping[str, float], names: Sequence[str], absent: float) -> Array:
    """One number for each name. It may be infinite only if `absent` is."""
    for name in by_name:
        column = schedule(what, by_name, [name], absent)
        if column.size > 1 or not (0 <= column.item() < np.inf or column.item() == absent):
            raise InputError(f"{what}: '{name}' must be a single finite number, and not negative.")
    return schedule(what, by_name, names, absent)[0]


def _finite(what: str, table: Array) -> Array:
    if not np.isfinite(table).all():
        raise InputError(f"{what}: must hold finite numbers.")
    return table
