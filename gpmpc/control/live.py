"""MPC for the user's own loop: plain numbers in and out, and a state that survives a restart."""

import json
import math
import warnings
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import fields, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple, Self
from zipfile import ZipFile

import numpy as np
from numpy.typing import ArrayLike

from gpmpc.arrays import Array, NamedArrays
from gpmpc.control.base import Briefing, Observation, Status
from gpmpc.control.memory import fresh_memory
from gpmpc.control.mpc import MPC
from gpmpc.errors import InputError
from gpmpc.files import whole_file
from gpmpc.goal import Bounds, Goal, check_names, schedule
from gpmpc.logs.checks import check_log
from gpmpc.logs.log import Log
from gpmpc.models.base import Model, OneStepModel
from gpmpc.models.plugin import StepModel
from gpmpc.models.store import load_model, save_model
from gpmpc.plants.base import Rule
from gpmpc.registry import BUILT_IN, resolve
from gpmpc.settings import checked

Values = Mapping[str, float | None] | ArrayLike
"""By signal name, or in the model's order of signals."""
_LEARNED = "discomfort/"
_EPOCH = datetime(1970, 1, 1)


class Action(NamedTuple):
    inputs: dict[str, float]
    """What to apply until the next step. Always finite, and within the bounds."""
    status: Status
    missing: tuple[str, ...]
    """The signals that were not measured."""

    @property
    def ok(self) -> bool:
        """False if a measurement was missing or the solver broke down, so that the inputs are a fallback."""
        return self.status is not Status.FAILED


class LiveController:
    """Model predictive control of one device. Call `step` once in each of the model's time steps."""

    def __init__(
        self,
        model: Model,
        goal: Goal,
        *,
        horizon: int | None = None,
        history: Log | None = None,
        rest: Mapping[str, float] | None = None,
        discomfort: Any = None,
        **settings: Any,
    ) -> None:
        """`history` is a log that ends just before the first step. `rest` holds the inputs to fall back on when
        nothing has been measured for a whole horizon (zero, or the nearest bound). A learned `discomfort` takes the
        place of the goal's references. `settings` are those of `MPC`.
        """
        horizon = _check_model(model, horizon)
        self.model = deepcopy(model) if model.learns_online else model
        self._signals = signals = model.signals
        self._measured = signals.outputs + signals.disturbances
        self._learned = deepcopy(discomfort)
        self._task, tracking = goal.build(signals)
        self._goal, self._row = deepcopy(goal), 0
        if self._learned is not None and goal.reference:
            raise InputError("A learned discomfort takes the place of references: give one or the other.")
        if history is not None:
            check_log(history, like=signals, devices=1)
        offset = _numbers("rest", rest or {}, signals.inputs)
        idle = np.zeros((1, len(signals.outputs)))
        rule = Rule(np.where(np.isfinite(offset), offset, 0.0), np.zeros((len(signals.inputs), idle.size)), idle)
        briefing = Briefing(signals, 1, horizon, self._learned or tracking, self.model, rule, warm_up=history)
        self._planner = MPC(checked(MPC.Settings, settings), briefing)
        self._time = math.nan if history is None else float(history.time[-1])
        self._started = False

    def step(
        self,
        measured: Values,
        time: datetime | float | None = None,
        *,
        forecast: Mapping[str, ArrayLike] | None = None,
        applied: Values | None = None,
        feedback: float | None = None,
    ) -> Action:
        """The inputs to apply now, given the outputs and disturbances just `measured`. None or NaN means missing.

        `time` is on the log's clock, and is by default one step after the last. `forecast` gives disturbances from this
        step on. `applied` gives the last step's inputs, if they were not the ones asked for. `feedback` is the users'
        discomfort, for a controller that learns it.
        """
        split = len(self._signals.outputs)
        values = _numbers("measured", measured, self._measured)
        expected = None if forecast is None else self._forecast(forecast, values[0, split:])
        actual = None if applied is None else _numbers("applied", applied, self._signals.inputs)
        if feedback is not None and self._learned is None:
            raise InputError("feedback needs a controller with a learned discomfort.")
        said = None if feedback is None else _numbers("feedback", feedback, ("feedback",))[0]
        self._move_clock(time, actual)
        decision = self._planner.step(
            Observation(self._row, self._time, values[:, :split], values[:, split:], self._task, expected, actual, said)
        )
        self._row += 1
        self._started = True
        missing: tuple[str, ...] = ()
        if decision.status is Status.FAILED:
            missing = tuple(self._measured[index] for index in np.flatnonzero(~np.isfinite(values[0])))
        return Action(
            dict(zip(self._signals.inputs, decision.inputs[0].tolist(), strict=True)), decision.status, missing
        )

    def change(
        self,
        *,
        bounds: Bounds | None = None,
        reference: Mapping[str, ArrayLike] | None = None,
        price: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        """Give these signals new values from the next step on. All others go on as they were scheduled."""

        def remaining(values: Any) -> Any:
            return values if np.ndim(values) == 0 else np.asarray(values)[min(self._row, len(values) - 1) :]

        old = self._goal
        goal = replace(
            old,
            bounds={name: (remaining(low), remaining(high)) for name, (low, high) in old.bounds.items()}
            | dict(bounds or {}),
            reference={name: remaining(values) for name, values in old.reference.items()} | dict(reference or {}),
            price={name: remaining(values) for name, values in old.price.items()} | dict(price or {}),
        )
        if self._learned is not None and goal.reference:
            raise InputError("A controller with a learned discomfort takes no reference.")
        self._task, tracking = goal.build(self._signals)
        self._planner.discomfort = self._learned or tracking
        self._goal, self._row = deepcopy(goal), 0

    @property
    def plan(self) -> dict[str, Array]:
        """The planned inputs of each step of the horizon, and the outputs that are expected at its end."""
        table = np.hstack([self._planner.predicted[0], self._planner.memory.plan[0]])
        return dict(zip(self._signals.outputs + self._signals.inputs, table.T, strict=True))

    def save(self, path: str | Path) -> None:
        """Write all that the controller knows, whole or not at all. The file is also a model file."""
        planner = self._planner
        header = {
            "goal": {part.name: dict(getattr(self._goal, part.name)) for part in fields(Goal)},
            "horizon": planner.briefing.horizon,
            "settings": planner.settings.model_dump(mode="json"),
            "progress": [self._row, self._time, self._started, planner.failures],
        }
        arrays = self._state()
        if self._learned is not None:
            header["discomfort"] = [_built_in_name(self._learned), self._learned.settings.model_dump(mode="json")]
            arrays |= {_LEARNED + name: array for name, array in self._learned.export().items()}
        arrays["header"] = np.array(json.dumps(header, default=lambda numbers: np.asarray(numbers, float).tolist()))
        with whole_file(Path(path)) as partial:
            save_model(self.model, partial)
            with ZipFile(partial, "a") as archive:
                for name, array in arrays.items():
                    with archive.open(f"controller/{name}.npy", "w") as member:
                        np.save(member, array, allow_pickle=False)

    @classmethod
    def load(cls, path: str | Path, trust_pickle: bool = False) -> Self:
        """The controller as it was saved. Only one with a plug-in model needs `trust_pickle`."""
        model = load_model(path, trust_pickle)
        with np.load(path, allow_pickle=False) as archive:
            arrays = {name.partition("/")[2]: archive[name] for name in archive if name.startswith("controller/")}
        if not arrays:
            raise InputError(f"{path}: holds a model but no controller. Use load_model.")
        try:
            header = json.loads(str(arrays["header"]))
            learned = _restore_discomfort(arrays, *header["discomfort"]) if "discomfort" in header else None
            goal = Goal(**header["goal"])
            self = cls(model, goal, horizon=header["horizon"], discomfort=learned, **header["settings"])
            self._row, self._time, self._started, self._planner.failures = header["progress"]
            for name, array in self._state().items():
                array[...] = arrays[name].reshape(array.shape)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path}: the controller in it is damaged ({error!r}).") from None
        return self

    def _state(self) -> NamedArrays:
        """The planner's own arrays, not copies."""
        memory = self._planner.memory._asdict()
        past = {f"past_{name}": array for name, array in memory.pop("past")._asdict().items()}
        return memory | past | {"predicted": self._planner.predicted}

    def _forecast(self, forecast: Mapping[str, ArrayLike], present: Array) -> Array:
        if not self.model.purpose.forecast:
            raise InputError("This model was fitted for use without a forecast. Fit it with forecast=True.")
        names = self._signals.disturbances
        check_names("forecast", forecast, names)
        return schedule("forecast", dict(zip(names, present, strict=True)) | dict(forecast), names, math.nan)[None]

    def _move_clock(self, time: datetime | float | None, applied: Array | None) -> None:
        step_seconds, last = self._signals.step_seconds, self._time
        if time is None:
            if math.isnan(last) and self._signals.calendar:
                raise InputError("The model may use the time of day, so the first step needs its time.")
            self._time = 0.0 if math.isnan(last) else last + step_seconds
            return
        now = _seconds(time)
        elapsed = 1 if math.isnan(last) else round((now - last) / step_seconds)
        if elapsed < 1:
            warnings.warn(f"Steps should be {step_seconds:g} s apart, not {now - last:g} s.", stacklevel=3)
        elif elapsed > 1:
            self._bridge(elapsed - 1, applied)
        self._time = now

    def _bridge(self, missed: int, applied: Array | None) -> None:
        """Pass over steps without a call, in which the inputs stayed as they were. After many, forget the past."""
        planner = self._planner
        if missed >= planner.briefing.horizon:
            rest, planner.memory = planner.memory.rest, fresh_memory(planner.briefing, self.model.history + 1)
            planner.memory.rest[:], planner.memory.plan[:] = rest, rest
            for signal in (planner.memory.past.outputs, planner.memory.past.disturbances, planner.predicted):
                signal[:] = np.nan
        else:
            held = planner.memory.plan[:, 0].copy() if applied is None else applied
            blind = (
                np.full((1, len(self._signals.outputs)), np.nan),
                np.full((1, len(self._signals.disturbances)), np.nan),
            )
            for step in range(missed):
                time = self._time + (step + 1) * self._signals.step_seconds
                planner.step(Observation(self._row + step * self._started, time, *blind, self._task, applied=held))
            np.copyto(planner.memory.plan[:, 0], held, where=np.isfinite(held))
        self._row += missed * self._started  # a goal's schedules begin with the first call


def _check_model(model: Model, horizon: int | None) -> int:
    if not isinstance(model, Model) or not hasattr(model, "signals"):
        raise InputError("A controller needs a fitted model, from fit or load_model.")
    if model.devices != 1:
        raise InputError(f"A LiveController runs one device, but this model has {model.devices}.")
    if horizon is None or horizon == model.purpose.horizon:
        return model.purpose.horizon
    if not isinstance(horizon, int) or horizon < 1:
        raise InputError(f"horizon must be a whole number of steps, at least 1, not {horizon!r}.")
    if not isinstance(model, OneStepModel | StepModel):
        raise InputError(f"This model predicts {model.purpose.horizon} steps. Fit it with horizon={horizon}.")
    return horizon


def _built_in_name(discomfort: Any) -> str:
    for name in BUILT_IN["discomfort"]:
        if resolve("discomfort", name) is type(discomfort):
            return name
    raise InputError(f"Only built-in discomforts can be saved, and {type(discomfort).__name__} is not one.")


def _restore_discomfort(arrays: NamedArrays, name: str, settings: dict[str, Any]) -> Any:
    kind = resolve("discomfort", BUILT_IN["discomfort"][name])  # a file must not name a module to import
    discomfort = kind(checked(kind.Settings, settings))
    discomfort.restore({key.removeprefix(_LEARNED): array for key, array in arrays.items() if key.startswith(_LEARNED)})
    return discomfort


def _numbers(what: str, values: Any, names: tuple[str, ...]) -> Array:
    """`values` as (1, names), with NaN for those that are absent."""
    if hasattr(values, "keys"):
        values = values if isinstance(values, dict) else dict(values)
        check_names(what, values, names)
        values = [values.get(name) for name in names]
    try:
        array = np.array([None] * len(names) if values is None else values, np.float64, ndmin=2)
    except (TypeError, ValueError):
        raise InputError(f"{what}: expected numbers for {', '.join(names)}, but got {values!r}.") from None
    if array.shape != (1, len(names)):
        raise InputError(f"{what}: expected one number for each of {', '.join(names)}, but got {values!r}.")
    return array


def _seconds(time: Any) -> float:
    """Seconds since 1970 on the site's clock, without summer time."""
    if isinstance(time, np.datetime64):
        time = time.astype("datetime64[us]").item()
    if isinstance(time, datetime) and time == time:  # pandas' missing time is a datetime too
        return (time.replace(tzinfo=None) - (time.dst() or timedelta()) - _EPOCH).total_seconds()
    if not isinstance(time, int | float | np.number) or not math.isfinite(time):
        raise InputError(f"time must be a datetime or a number of seconds, not {time!r}.")
    return float(time)
