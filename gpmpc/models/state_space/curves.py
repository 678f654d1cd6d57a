"""What an input delivers, where that is not in proportion to it, as a valve's heat seldom is.

A curve is the input's least logged value, its span, and the weights of some smooth steps across that range. The input
itself has the rest of the weight. So what it delivers rises with it, and equals it at both ends. Beyond them
it goes straight on.
"""

import math

import numpy as np

from gpmpc._jit.arrays import Array, Mask
from gpmpc._jit.compiled import compiled, kernel

STEPS, STEEPNESS = 5, 4.0  # for a span of 1
_CENTRES = np.linspace(0, 1, STEPS)
_LOWEST = np.tanh(-STEEPNESS * _CENTRES)
_RISES = np.tanh(STEEPNESS * (1 - _CENTRES)) - _LOWEST
LEAST_SLOPE = 0.5  # share of the mean slope up to fully open


def straight(inputs: int) -> Array:
    return np.tile(np.r_[0.0, 1.0, np.zeros(STEPS)], (inputs, 1))


def are_bent(curves: Array) -> Mask:
    return np.asarray(curves[..., 2:].any(axis=-1))


@kernel
def on_curve(curve: Array, value: float) -> tuple[float, float, float]:
    """What is delivered, and its first and second derivatives."""
    share = (value - curve[0]) / curve[1]
    inside, slope, bend = min(max(share, 0.0), 1.0), 1.0, 0.0
    for k in range(STEPS):
        weight = curve[2 + k]
        if weight != 0:
            level = math.tanh(STEEPNESS * (inside - _CENTRES[k]))
            steepness = STEEPNESS * (1 - level * level) / _RISES[k]
            value += weight * curve[1] * ((level - _LOWEST[k]) / _RISES[k] + steepness * (share - inside) - share)
            slope += weight * (steepness - 1)
            bend -= weight * 2 * STEEPNESS * level * steepness / curve[1] * (share == inside)
    return value, slope, bend


@kernel
def planning_slopes(curve: Array, value: float) -> tuple[float, float]:
    """The derivatives that a plan goes by. It would never open a valve that does nothing at first."""
    given, slope, bend = on_curve(curve, value)
    end = curve[0] + curve[1] * (curve[0] + curve[1] / 2 > 0)  # the one that is further from off
    least = LEAST_SLOPE * (end - given) / (end - value) if abs(end - value) > 1e-6 * curve[1] else 0.0
    return (least, 0.0) if slope < least else (slope, bend)


@compiled
def delivered(curves: Array, inputs: Array) -> Array:
    """By each of the `inputs` (rows, ·)."""
    result = np.empty_like(inputs)
    for row in range(len(inputs)):
        for i in range(len(curves)):
            result[row, i] = on_curve(curves[i], inputs[row, i])[0]
    return result
