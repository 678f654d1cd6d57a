"""A live controller's watch on itself: on its outputs, its model, its inputs and the conditions.

Sizes are in spans, the width of a signal's range in the model's log, or in the model's usual errors.
"""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from gpmpc._jit.arrays import Array, Indices, Mask, NamedArrays
from gpmpc.control.latch import Latch
from gpmpc.control.pairing import Pairing
from gpmpc.control.replay import Replay, steps_in_hour
from gpmpc.logs.log import Past
from gpmpc.models.base import Model
from gpmpc.problem.costs import Tracking
from gpmpc.problem.schedules import row_at
from gpmpc.problem.task import Task

SLACK, MOST_SLACK = 0.05, 0.15  # spans by which an output may pass a bound: twice the usual error, within these
DEEP = 4.0  # slacks
ASTRAY = 0.5  # spans from a reference
FOREIGN = 0.25  # spans outside the log's range
CUT_SHORT = 0.05  # share of an input's range that the model's must lack before that is worth an alarm
# Times its usual size, from which the running sum of the one-step errors calls for replays. More steps in an hour
# give chance more tries, so the second is added for each doubling.
STIR = 2.4, 0.3
SUSPECT, BORNE_OUT, NO_EFFECT, NO_PREDICTION = 2.5, 3.3, 4.0, 5.0  # usual errors
TRIED, UNTRIED_HOURS = 0.25, 24  # below this share of its range a dead input cannot show that it works, for so long
ASKED, UNMET_SHARE, UNMET_HOURS = 0.1, 0.25, 2  # an input asked for a share of its range gives under a share of that
DEAD_BAND = 0.25  # spans by which a sound thermostat may leave a room short of its set point
STILL_LACKING = 0.25  # share of an error that the longest replay must have too
JITTER = 1.5  # usual errors by which noise may move one from step to step
# Shares of an input's expected effect, between which an error is put down to that input. The least is smaller for a
# set point, since a linear model has the room follow it down at once.
LEAST_LACK, MOST_LACK = (0.6, 0.25), 2.5

# The hours of evidence that raise an alarm, those of calm that end it, and the most that relapses make of the latter.
TIMES = {
    "violation": (3, 1, 1),
    "model": (4, 6, 6),
    "effect": (0, 6, 6),
    "unavoidable": (12, 12, 400),
    "range": (3, 12, 400),
}
GRAVE = ("violation", "model", "effect")
_CARRIED = ("now", "desperate", "_due", "_quiet_from", "_stirred_until", "_blind", "_sums", "_sizes", "_last", "_unmet")


class Watch:
    """Most steps cost a few comparisons. The model is replayed only while its one-step errors are unusual."""

    def __init__(self, model: Model, past: Past, pairing: Pairing) -> None:
        self._signals = signals = model.signals
        self._names, self._outputs = signals.outputs + signals.disturbances, len(signals.outputs)
        self._past, self._pairing, self.hour = past, pairing, steps_in_hour(signals.step_seconds)
        least, most, _, resolution, _ = (
            np.zeros((5, len(self._names))) if model.habits is None else np.array(model.habits)
        )
        spans, own = most - least, slice(self._outputs)
        margin = np.where(spans > 0, FOREIGN * spans, np.inf)
        self._logged, self._familiar = np.c_[least, most].tolist(), np.c_[least - margin, most + margin].tolist()
        self._spans, self._slack = (
            spans[own],
            np.maximum(SLACK * spans, np.minimum(resolution, MOST_SLACK * spans))[own],
        )
        self.replay = Replay(model, past, spans[own], resolution[own])
        self._stir = STIR[0] + STIR[1] * math.log2(self.hour)
        self._latches: dict[str, Latch] = {}
        self.now = self._due = self._quiet_from = self._stirred_until = self._blind = 0
        self._sums, self._sizes, self._last = ([0.0] * self._outputs for _ in range(3))
        self._unmet = [0] * len(signals.inputs)
        self.alarms: dict[str, str] = {}
        self.grave = self.desperate = False
        """Whether control is failing; and whether an output is far out, where the planner could do more for it."""

    def aim(self, task: Task, tracking: Tracking) -> None:
        """Take the limits from the task that the planner has."""
        self._task, (reference, weight, _) = task, tracking.arrays
        priced, (least, most) = task.violation_price > 0, np.transpose(self._logged[: self._outputs])
        self._bounds = np.where(priced, [task.output_lower[0], task.output_upper[0]], [[[-np.inf]], [[np.inf]]])
        steps = np.arange(max(len(priced), reference.shape[1]))
        lower, upper, wanted = (each.take(steps, 0, mode="clip") for each in (*self._bounds, reference[0]))
        self._references = np.where(weight[0] > 0, wanted, np.nan)
        # A reference is traded against other costs, so missing it counts only beyond all that the log has seen.
        far = np.where((weight[0] > 0) & (self._spans > 0), ASTRAY * self._spans, np.inf)
        lower, upper = (
            np.maximum(lower, np.minimum(wanted - far, least)),
            np.minimum(upper, np.maximum(wanted + far, most)),
        )
        self._limits = np.stack([lower - self._slack, upper + self._slack], axis=2)

    def check_applied(self, steps: int, asked: list[float], applied: list[float]) -> None:
        """Before `observe`, where the user reports the inputs. A replay goes by those, and so finds nothing amiss."""
        for index, (lower, upper) in enumerate(self._pairing.range.T.tolist()):
            if lower <= 0 <= upper and abs(asked[index]) > ASKED * (upper - lower):
                self._unmet[index] = (self._unmet[index] + 1) * (applied[index] / asked[index] < UNMET_SHARE)
                if self._unmet[index] >= UNMET_HOURS * self.hour:
                    text = f"seems to have no effect: {self._spelled(UNMET_HOURS)} of demand were hardly applied"
                    self._feed("effect", self._signals.inputs[index], steps, text)

    def observe(self, steps: int, row: int, readings: list[float], expected: list[float]) -> None:
        """After the estimator has taken in the `readings`, which come `steps` after the last. `row` is the task's."""
        self.now = now = self.now + steps
        hour, outputs, outside = self.hour, readings[: self._outputs], False
        steps, row = min(steps, hour), min(max(row - 1, 0), len(self._limits) - 1)
        self.replay.record(outputs, not self.grave or "effect" not in map(_kind, self.alarms))
        self.desperate, last, self._last = False, self._last, outputs
        self._blind = self._blind + 1 if math.isnan(sum(outputs)) else 0
        if self._blind > hour:
            self.replay.clear()
        for index, (lower, upper) in enumerate(self._limits[row].tolist()):
            if (reading := outputs[index]) < lower or reading > upper:
                outside |= self._judge_output(index, steps, row, reading, lower, upper)
            if (error := reading - expected[index]) == error:
                self._sums[index] = total = self._sums[index] * (1 - 0.5 / hour) + error
                self._sizes[index] += (abs(total) - self._sizes[index]) / min(now, 100 * hour)
                if abs(total) > self._stir * self._sizes[index]:
                    self._stirred_until = now + hour
        for index, (lower, upper) in enumerate(self._familiar):
            if readings[index] < lower or readings[index] > upper:
                self._judge_range(index, steps)
        if (outside or now <= self._stirred_until or now < 12 * hour) and now >= self._due and outputs != last:
            self._due = now + (every := (hour + 1) // 2)
            moved = [one != other for one, other in zip(outputs, last, strict=True)]
            self._judge_model(max(every, steps), row, moved, outside)
        if self.alarms or now < self._quiet_from:
            self._prolong(steps, outside)
            self._publish()

    def export(self) -> dict[str, Any]:
        """All but the replay's arrays."""
        latches = {cause: asdict(latch) for cause, latch in self._latches.items()}
        return {"latches": latches} | {name.lstrip("_"): getattr(self, name) for name in _CARRIED}

    def restore(self, state: dict[str, Any], arrays: NamedArrays) -> None:
        self.replay.restore(arrays)
        self._latches = {cause: Latch(**latch) for cause, latch in state["latches"].items()}
        for name in _CARRIED:
            setattr(self, name, state[name.lstrip("_")])
        self._publish()

    def _prolong(self, steps: int, outside: bool) -> None:
        """The alarms about dead inputs. A filter takes one for a load, so that only a violation goes on showing it."""
        for index, name in enumerate(self._signals.inputs):
            if f"effect {name}" in self.alarms:
                latch, (lower, upper) = self._latches[f"effect {name}"], self._pairing.range[:, index].tolist()
                untried = abs(self._past.inputs[0, -1, index] - min(max(0, lower), upper)) < TRIED * (upper - lower)
                if outside:
                    latch.feed(self.now, steps, 0, 0)
                elif untried and self.now - latch.seen < UNTRIED_HOURS * self.hour:
                    latch.until += steps
                self._quiet_from = max(self._quiet_from, latch.until)

    def _publish(self) -> None:
        self.alarms = {cause: latch.text for cause, latch in self._latches.items() if self.now < latch.until}
        self.grave = any(_kind(cause) in GRAVE for cause in self.alarms)

    def _feed(self, kind: str, name: str, steps: int, text: str) -> Latch:
        latch = self._latches.setdefault(f"{kind} {name}", Latch())
        if latch.feed(self.now, steps, *(hours * self.hour for hours in TIMES[kind])):
            latch.text = f"'{name}' {text}."
        self._quiet_from = max(self._quiet_from, latch.until)
        return latch

    def _judge_output(self, index: int, steps: int, row: int, reading: float, lower: float, upper: float) -> bool:
        """Of a reading beyond these limits. Says whether it is a violation that counts against the controller."""
        side, inputs, name = int(reading > upper), self._past.inputs[0, -1], self._names[index]
        spent, idle = (
            self._pairing.spent(self._task, row, inputs, index, 1 - 2 * side),
            self._pairing.idle(inputs, index),
        )
        usual, least_slack = self.replay.usual[:, self.hour - 1, index].mean(), self._slack[index]
        slack = max(min(2 * usual, MOST_SLACK * self._spans[index]), least_slack)
        # The model's errors excuse a little, but not where the inputs give all that they have.
        if max(lower - reading, reading - upper) + least_slack <= slack and (idle or not spent):
            return False
        beyond = abs(reading - np.clip(reading, *self._bounds[:, min(row, self._bounds.shape[1] - 1), index]))
        (least, most), where = self._logged[index], ("below", "above")[side]
        deep = beyond > DEEP * slack and not least <= reading <= most
        what = f"{where} its {('lower', 'upper')[side]} bound" if beyond else f"far {where} its reference"
        # A warm room with its heater off is the weather's doing. But a model with a wrong sign says so of a cold one.
        if spent and idle and not deep:
            self._feed("unavoidable", name, steps, f"has long been {what}, and the model has no remedy")
            return False
        text = (
            f"has been {what} for {self._spelled(TIMES['violation'][0])}" + ", with its inputs at their limit" * spent
        )
        latch = self._feed("violation", name, steps, text)
        astray = not beyond and max(lower - reading, reading - upper) > DEEP * slack
        self.desperate |= bool((deep or astray) and not spent and self.now < latch.until)
        return True

    def _judge_range(self, index: int, steps: int) -> None:
        """An output that the weather has taken along needs no alarm of its own."""
        if index >= self._outputs or not any(f"range {name}" in self.alarms for name in self._signals.disturbances):
            least, most = self._logged[index]
            text = f"has been outside the training range, {least:.4g} to {most:.4g}, so the model extrapolates"
            self._feed("range", self._names[index], steps, text)

    def _judge_model(self, steps: int, row: int, moved: list[bool], outside: bool) -> None:
        """By the outputs that have `moved` in the last step, since a sensor may be stuck, and by meters at rest."""
        if not len(leads := self.replay.leads):
            return
        errors = self.replay.errors(leads)
        sizes = np.abs(errors[:, 1]) * moved
        telling = np.logical_or(moved, self._pairing.meters & self._resting())
        if (worst := (np.abs(errors[:, 1]) * telling).max()) > SUSPECT:
            self._stirred_until = self.now + self.hour
        if worst > NO_EFFECT:
            self._judge_inputs(steps, leads, errors, telling & ~self._on_reference(row), outside)
        if "effect" not in (_kind(cause) for cause, latch in self._latches.items() if self.now < latch.until):
            for index in np.flatnonzero(sizes[:2].max(axis=0) > NO_PREDICTION).tolist():
                text = f"has been over {NO_PREDICTION:g} times further from the model's predictions than usual"
                self._feed("model", self._names[index], steps, f"{text}: the model has stopped predicting it")

    def _judge_inputs(self, steps: int, leads: Indices, errors: Array, telling: Mask, outside: bool) -> None:
        """Each by the output that it moves most, if that is a `telling` one."""
        meters, usual = self._pairing.meters, self.replay.usual[:, leads - 1].mean(axis=0)
        far = outside | ((np.abs(errors[:, 1]) * usual).max(axis=0) > DEAD_BAND * self._spans)
        suspects, misfits = [], np.full((len(self._signals.inputs), self._outputs), np.inf)
        for index, (lower, upper) in enumerate(self._pairing.range.T.tolist()):
            # A set point has no zero. Its top is off for a cooler, but for a heater only the sign of a warm day.
            # It says little about a meter, which jumps with every cycle of the thermostat.
            direct = lower <= 0 <= upper
            for level in [0.0] if direct else [lower, upper][: 1 + outside]:
                left = self.replay.errors(leads, (index, level))
                effects = left - errors
                output = int((np.abs(effects[:, 1]).max(axis=0) * (direct | ~meters)).argmax())
                misfits[index, output] = np.square(left).sum()
                lacking = _is_lacking(effects[..., output], errors[..., output], leads, LEAST_LACK[not direct])
                if lacking and telling[output] and (direct or far[output]):
                    suspects.append((index, output, level))
        for index, output, level in suspects:
            # Of the inputs on one meter, only that which fits clearly best.
            rival = np.delete(misfits[:, output], index).min(initial=np.inf)
            if not meters[output] or misfits[index, output] + NO_EFFECT**2 < rival:
                text = f"seems to have no effect: '{self._names[output]}' moves as if it stayed at {level:g}"
                self._feed("effect", self._signals.inputs[index], steps, text)

    def _on_reference(self, row: int) -> Mask:
        """The outputs that were for most of the last hour. An input that cancels a load only seems to do nothing."""
        references = self._references.take(np.arange(row - self.hour, row) + 1, 0, mode="clip")
        near = np.abs(self.replay.last_hour - references) < self.replay.usual[:, self.hour - 1].mean(axis=0)
        return np.asarray(near.mean(axis=0) > 0.5)

    def _resting(self) -> Mask:
        """The outputs that read about the least of their log, as a meter does while nothing runs."""
        return np.asarray(self._last <= np.transpose(self._logged)[0, : self._outputs] + SLACK * self._spans)

    def _spelled(self, hours: int) -> str:
        exact = abs(self.hour * self._signals.step_seconds - 3600) < 360
        return f"{hours} hours" if exact else f"{hours * self.hour} steps"


def held_back(inputs: dict[str, float], task: Task, row: int, trusted: Array) -> dict[str, str]:
    """An alarm for each input that rests on the edge of the model's range, well inside its own bounds."""
    alarms, row = {}, row_at(row, task.price)
    limits = zip(task.input_lower[0, row].tolist(), task.input_upper[0, row].tolist(), *trusted.tolist(), strict=True)
    for (name, value), (lower, upper, least, most) in zip(inputs.items(), limits, strict=True):
        gap, touch = CUT_SHORT * (upper - lower), 1e-3 * (upper - lower)
        if most - touch <= value < upper - gap or lower + gap < value <= least + touch:
            alarms[f"range {name}"] = (
                f"'{name}' is held by the model's range, {least:.3g} to {most:.3g}, and not by its bounds. "
                "Fit on a log that covers the bounds, or fit 'gp' with bound_inputs=False."
            )
    return alarms


def _is_lacking(effect: Array, error: Array, leads: Indices, least: float) -> bool:
    """Whether an output's `error` is that of lacking an input's `effect`. Both are as `Replay.errors` gives them."""
    earlier, share = (-error / np.where(effect != 0, effect, math.inf)).T
    size, expected = np.abs(error[:, 1]), np.abs(effect[:, 1])
    clear = (least < share) & (share < MOST_LACK) & (size > NO_EFFECT)
    clear &= expected > SUSPECT  # an effect that is lost in the usual errors explains no unusual one
    # One odd reading must not decide, nor one start from a state that it had upset.
    clear &= (earlier > least / 2) & (leads > 1) & (np.count_nonzero((share > least / 2) & (size > BORNE_OUT)) > 1)
    # The error from a knock does not go on growing, and a replay from after the knock shows the input at work.
    clear &= np.diff(np.abs(error))[:, 0] > least * np.diff(np.abs(effect))[:, 0] - JITTER
    # An error that comes from an upset start is not there in a replay from before the upset.
    clear &= error[-1, 1] * np.sign(error[:, 1]) > STILL_LACKING * size
    refuted = (expected > NO_EFFECT) & (share < least / 2)
    return bool((clear & ~np.logical_or.accumulate(refuted)).any())


def _kind(cause: str) -> str:
    return cause.partition(" ")[0]
