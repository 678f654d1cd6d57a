"""The family's equations, in scaled units. v holds what the delayed inputs deliver, the disturbances and
the daily harmonics.

    x⁺ = A x + B v + c + W tanh(V [x, v, 1])
    ŷ  = C x + c_y + W_y tanh(V_y [x, 1])
    x ← x + K (y − ŷ)    at each reading

The first two lines have one form, a layer: `outer · [z, tanh(inner · z)]`, where z ends with 1.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from gpmpc._jit.arrays import Array, Indices, dense
from gpmpc._jit.compiled import compiled, kernel, subroutine
from gpmpc._jit.vectors import dot, span
from gpmpc.logs.log import DAY
from gpmpc.models.state_space.curves import on_curve


class Weights(NamedTuple):
    """One model. Flattened in this order, they are the parameters of a fit."""

    transition: Array  # [A B c W]
    hidden: Array  # V
    output: Array  # [C c_y W_y]
    output_hidden: Array  # V_y
    gain: Array  # K

    @classmethod
    def linear(cls, a: Array, b: Array, c: Array, output: Array, output_offset: Array, gain: Array) -> Self:
        transition, reading = np.column_stack([a, b, c]), np.column_stack([output, output_offset])
        return cls(*map(dense, (transition, transition[:0], reading, reading[:0], gain)))

    @property
    def order(self) -> int:
        return len(self.gain)

    def flat(self) -> Array:
        return np.concatenate([part.ravel() for part in self])

    def filled(self, flat: Array) -> Self:
        """Weights of the same shapes, from what `flat` gives."""
        parts, end = [], 0
        for part in self:
            parts.append(flat[end : (end := end + part.size)].reshape(part.shape))
        return type(self)(*parts)


class Ensemble(NamedTuple):
    """The members of each device, whose outputs are averaged. A member's state is x, then a load on each input and
    each output."""

    weights: Weights  # each (devices, members, …), padded with zeros to one size
    loading: Array  # (devices, members, order, inputs): how the inputs' loads move x
    start: Array  # (devices, members, order, outputs + 1): x from a first reading and 1
    settling: Array  # (devices, members, order, order): about (I − A)⁻¹, which leads x to rest
    start_covariance: Array  # (devices, members, 2, state, state): at rest, and in motion
    noise: Array  # (devices, members, outputs, outputs): the covariance of y − ŷ
    drift: Array  # (devices, members, modes, loads): the variance of a load's change in a step
    switching: Array  # (modes, modes): the probability of going from one to another in a step
    output_scale: Array  # (devices, 3, outputs): mean, standard deviation and its inverse
    exogenous_scale: Array  # (devices, 3, v)
    curves: Array  # (devices, inputs, ·)
    delays: Indices  # (devices, inputs)


@subroutine
def member_of(stacked: Weights, device: int, member: int) -> Weights:
    transition, hidden, output, output_hidden, gain = stacked
    at = device, member
    return Weights(transition[at], hidden[at], output[at], output_hidden[at], gain[at])


@kernel
def layer(outer: Array, inner: Array, state: Array, exogenous: Array, features: Array, result: Array) -> None:
    """Fill `features` with [z, tanh(inner · z)], and `result`, which may be `state`, with the layer's value."""
    width = inner.shape[1]
    order = width - len(exogenous) - 1
    for i in range(order):
        features[i] = state[i]
    for i in range(len(exogenous)):
        features[order + i] = exogenous[i]
    features[width - 1] = 1.0
    for j in range(len(inner)):
        features[width + j] = 1 - 2 / (math.exp(2 * dot(inner[j], features)) + 1)  # thrice as fast as tanh
    for i in range(len(outer)):
        result[i] = dot(outer[i], features)


@kernel
def layer_slopes(outer: Array, inner: Array, features: Array, columns: int, slopes: Array) -> None:
    """The derivatives of the layer that filled `features`, along the first `columns` of z."""
    width = inner.shape[1]
    for i in range(len(outer)):
        for c in range(columns):
            slopes[i, c] = outer[i, c]
        for j in range(len(inner)):
            factor = outer[i, width + j] * (1 - features[width + j] ** 2)
            for c in range(columns):
                slopes[i, c] += factor * inner[j, c]


@kernel
def multiply(left: Array, right: Array, columns: int, result: Array) -> None:
    """The first `columns` of `left · right`, over the rows of `right`. Four of those in a pass spare most stores."""
    last = len(right) - 1
    for i in range(len(result)):
        for c in span(0, columns):
            result[i, c] = 0.0
        for k in range(0, len(right), 4):
            p, q, r = min(k + 1, last), min(k + 2, last), min(k + 3, last)
            by_k, by_p = left[i, k], left[i, p] if p > k else 0.0
            by_q, by_r = left[i, q] if q > p else 0.0, left[i, r] if r > q else 0.0
            if by_k != 0 or by_p != 0 or by_q != 0 or by_r != 0:
                for c in span(0, columns):
                    result[i, c] += by_k * right[k, c] + by_p * right[p, c] + by_q * right[q, c] + by_r * right[r, c]


@kernel
def fill_exogenous(delays: Indices, inputs: Array, row: int, disturbances: Array, time: float, result: Array) -> None:
    """v in its own units, for the step that begins at `time` with that `row` of `inputs`."""
    given = len(delays) + len(disturbances)
    for i in range(len(delays)):
        result[i] = inputs[max(row - delays[i], 0), i]
    for i in range(len(disturbances)):
        result[len(delays) + i] = disturbances[i]
    for i in range((len(result) - given) // 2):
        angle = 2 * math.pi * (i + 1) * (time % DAY) / DAY
        result[given + 2 * i], result[given + 2 * i + 1] = math.cos(angle), math.sin(angle)


@kernel
def standardise(scale: Array, values: Array, result: Array) -> None:
    for i in range(len(values)):
        result[i] = (values[i] - scale[0, i]) * scale[2, i]


@kernel
def scale_exogenous(model: Ensemble, device: int, values: Array, result: Array) -> None:
    """From v in its own units. `result` may be `values`."""
    for i in range(len(values)):
        result[i] = on_curve(model.curves[device, i], values[i])[0] if i < model.curves.shape[1] else values[i]
    standardise(model.exogenous_scale[device], result, result)


@compiled
def exogenous_rows(delays: Indices, harmonics: int, inputs: Array, disturbances: Array, time: Array) -> Array:
    """v (rows, ·) in its own units, for a stretch without a gap."""
    result = np.empty((len(time), inputs.shape[1] + disturbances.shape[1] + 2 * harmonics))
    for row in range(len(time)):
        fill_exogenous(delays, inputs, row, disturbances[row], time[row], result[row])
    return result
