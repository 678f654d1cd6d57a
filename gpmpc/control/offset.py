"""Offset correction: an estimate of the model's lasting error at each step of the horizon.

The first step's error is measured. A later step's is that, plus how far each prediction in between has been revised
since the last step. So it costs no rollout of its own, and no step has to wait for its measurement.

The rate is given, or follows the evidence: it rises when the first step's errors lean one way by more than chance, and
then falls as that of a running mean does.
"""

import math
from typing import NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array, NamedArrays
from gpmpc._jit.binding import compiled_method
from gpmpc._jit.compiled import kernel
from gpmpc._jit.vectors import is_finite
from gpmpc.control.estimators import LagWindow

OUTLIER = 4.0  # usual errors, about three standard deviations: one knock must not be taken for a lasting load
LEAST_SHARE = 0.02  # of any error counts, so that a usual error near zero can grow
FORGETTING = 0.1  # of the usual error in a step

LEAST_RATE, CALM_RATE, FIRST_RATE = 0.005, 0.03, 0.05
TRENDS = (
    (0.2, 0.5),
    (0.05, 0.15),
)  # how fast each mean of the errors forgets, and the highest rate that it can ask for
CHANCE = 3.0  # a mean's square, in its variances, from which it counts
SLOW_FORGETTING = 0.05


class Offsets(NamedTuple):
    """Each is (devices, horizon, outputs)."""

    bias: Array
    usual_error: Array  # the running mean size
    before: Array  # the last step's corrected predictions
    comovement: Array  # the running mean of the error times the first step's


class Evidence(NamedTuple):
    """What the first step's errors have shown. Each is (devices, outputs)."""

    rate: Array
    seen: Array  # how many
    last_error: Array
    noise: Array  # the running mean size
    trends: Array  # (devices, outputs, TRENDS)


class OffsetCorrection:
    """Adds its bias to `predicted`, and the share `rate` of each error to its bias, so that no error lasts."""

    def __init__(self, estimator: LagWindow, predicted: Array, rate: float | None) -> None:
        shape = predicted.shape[::2]
        self._offsets, self._predicted = Offsets._make(np.zeros((4, *predicted.shape))), predicted
        self._evidence = Evidence._make([*np.zeros((4, *shape)), np.zeros((*shape, len(TRENDS)))])
        self._measured, self._streak, self._due = estimator.past.outputs, estimator.streak, np.zeros(1, np.bool_)
        self._adapts, self._rate = rate is None, float(rate or 0)

    @compiled_method
    def begin_step(self) -> None:
        """Keep the last plan's predictions. The next `correct` must be of that plan, shifted, and learns from both."""
        self._due[0], before = True, self._offsets.before
        for d in range(before.shape[0]):
            for j in range(before.shape[1]):
                for i in range(before.shape[2]):
                    before[d, j, i] = self._predicted[d, j, i]

    @compiled_method
    def correct(self) -> None:
        """Add the bias to the model's own predictions."""
        (bias, usual, before, comovement), predicted = self._offsets, self._predicted
        devices, horizon, outputs = predicted.shape
        for d in range(devices):
            for i in range(outputs):
                latest, error, rate, surge = self._measured[d, -1, i], 0.0, self._rate, 0.0
                first = latest - before[d, 0, i]
                learns = self._due[0] and self._streak[d] > 1 and is_finite(first)
                if learns and self._adapts:
                    believed = _weigh(self._evidence, d, i, first, usual[d, 0, i])
                    rate = min(self._evidence.rate[d, i], CALM_RATE)
                    surge = (self._evidence.rate[d, i] - rate) * believed
                for j in range(horizon):
                    error += latest - before[d, j, i]
                    latest = predicted[d, j, i] + bias[d, j, i]
                    if learns and is_finite(error):
                        size = _capped(error, OUTLIER * usual[d, j, i])
                        bias[d, j, i] += rate * math.copysign(size, error)
                        usual[d, j, i] += FORGETTING * (size - usual[d, j, i]) if usual[d, j, i] else abs(error)
                        # A direct model's revisions also move with the plan, and that loop is unstable at a high rate.
                        # So beyond the calm one, a later step follows the first, as its errors are seen to.
                        comovement[d, j, i] += SLOW_FORGETTING * (error * first - comovement[d, j, i])
                        if surge and comovement[d, 0, i]:
                            bias[d, j, i] += surge * comovement[d, j, i] / comovement[d, 0, i]
                    predicted[d, j, i] += bias[d, j, i]
        self._due[0] = False

    def arrays(self) -> NamedArrays:
        offsets = {name: array for name, array in self._offsets._asdict().items() if name != "before"}
        return offsets | {f"offset_{name}": array for name, array in self._evidence._asdict().items()}


@kernel
def _capped(error: float, limit: float) -> float:
    return min(abs(error), max(limit, LEAST_SHARE * abs(error)))


@kernel
def _weigh(evidence: Evidence, d: int, i: int, error: float, usual: float) -> float:
    """Set the rate by the first step's newest `error`. Gives the part of that error which is believed."""
    rate, seen, last_error, noise, trends = evidence
    # A knock comes once, so a large error is believed as far as the one before bears it out.
    size = _capped(error, max(OUTLIER * usual, last_error[d, i] * math.copysign(1.0, error)))
    believed, last_error[d, i] = math.copysign(size, error), error
    seen[d, i] += 1
    noise[d, i] += max(SLOW_FORGETTING, 1 / seen[d, i]) * (size - noise[d, i])
    # A rough start leaves a false bias, and overstates the noise against which that would show. So it must fade unseen.
    rate[d, i] = max(rate[d, i] / (1 + rate[d, i]), min(FIRST_RATE, 2 / seen[d, i]), LEAST_RATE)
    for k, (forgetting, highest) in enumerate(TRENDS):
        trends[d, i, k] += forgetting * (believed - trends[d, i, k])
        chance = CHANCE * np.pi / 2 * noise[d, i] ** 2 * forgetting / (2 - forgetting)
        if trends[d, i, k] ** 2 > chance:
            rate[d, i] = max(rate[d, i], highest * (1 - chance / trends[d, i, k] ** 2))
    return believed
