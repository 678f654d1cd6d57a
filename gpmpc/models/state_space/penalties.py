"""What a fit must keep to beside its errors: a filter that forgets, stability, and known signs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc.models.state_space.equations import Weights
from gpmpc.models.state_space.fitting import NUDGE

STIFFNESS = 10.0
SIGN_STIFFNESS = 1e4
SIGN_TOLERANCE = 0.1
LEAST_RESPONSE = 1e-4  # in standard deviations of the output, for one of the input


def linear_part(weights: Weights) -> tuple[Array, Array, Array]:
    """A, C and K. They are all that acts far from the data, where the hidden units saturate."""
    return weights.transition[:, : weights.order], weights.output[:, : weights.order], weights.gain


def radius(matrix: Array) -> float:
    return float(np.abs(np.linalg.eigvals(matrix)).max())


@dataclass(frozen=True)
class Poles:
    """Holds the poles of the linear part within a circle, and those of its filter within a smaller one.

    A slow filter would let the fit pass the initial state's transient off as a trend.
    """

    filter_rate: float
    """The least share by which the filter's slowest mode decays in a step."""
    largest: float = math.inf
    """The radius for the plant's poles."""
    slack: float = 1.0
    """By how much they may exceed it at the same price as the filter's their rate."""

    def __call__(self, weights: Weights) -> tuple[Array, Array]:
        a, c, k = linear_part(weights)
        kept, found = np.eye(weights.order) - k @ c, []
        for excess, along in _poles_beyond(a @ kept, 1 - self.filter_rate, self.filter_rate):
            by_a, by_c, by_k = linear_part(slope := _zeros_like(weights))
            by_a[:], by_c[:], by_k[:] = along @ kept.T, -k.T @ a.T @ along, -a.T @ along @ c.T
            found.append((excess, slope))
        for excess, along in _poles_beyond(a, self.largest, self.slack):
            linear_part(slope := _zeros_like(weights))[0][:] = along
            found.append((excess, slope))
        return _stiffened(found, weights)


@dataclass(frozen=True)
class MeanPoles:
    """Holds the poles of a network's mean slopes within a circle.

    Its hidden units could otherwise make a mode grow, so slowly that it shows only in runs longer than the fit's.
    """

    largest: float
    slack: float
    points: Array  # (points, x, v and 1)

    def __call__(self, weights: Weights) -> tuple[Array, Array]:
        order, width, values = weights.order, self.points.shape[1], np.tanh(self.points @ weights.hidden.T)
        outer, inner, steepness = weights.transition[:, width:], weights.hidden[:, :order], 1 - values**2
        mean, found = steepness.mean(axis=0), []
        for excess, along in _poles_beyond(linear_part(weights)[0] + outer * mean @ inner, self.largest, self.slack):
            slope, bends = _zeros_like(weights), -2 * (values * steepness).T @ self.points / len(values)
            slope.transition[:, :order], slope.transition[:, width:] = along, along @ inner.T * mean
            slope.hidden[:] = np.sum(outer * (along @ inner.T), axis=0)[:, None] * bends
            slope.hidden[:, :order] += (outer * mean).T @ along
            found.append((excess, slope))
        return _stiffened(found, weights)


def _poles_beyond(matrix: Array, limit: float, unit: float) -> Iterator[tuple[float, Array]]:
    """By how many units each exceeds the limit, and the derivative of that in the matrix."""
    poles, right = np.linalg.eig(matrix)
    for i in np.flatnonzero((np.abs(poles) > limit) & (poles.imag >= 0)):
        along = np.outer(np.linalg.pinv(right)[i], right[:, i]) * np.conj(poles[i]) / np.abs(poles[i])
        yield (np.abs(poles[i]) - limit) / unit, along.real / unit


def _zeros_like(weights: Weights) -> Weights:
    return Weights(*map(np.zeros_like, weights))


def _stiffened(found: list[tuple[float, Weights]], like: Weights) -> tuple[Array, Array]:
    slopes = np.reshape([slope.flat() for _, slope in found], (-1, sum(part.size for part in like)))
    return STIFFNESS * np.array([excess for excess, _ in found]), STIFFNESS * slopes


@dataclass(frozen=True)
class Signs:
    """Holds the step responses over the horizon to known signs, for the model linearised at each of some points."""

    signs: Array  # (inputs, outputs), with zero for unknown
    steps: int
    points: Array  # (points, x and v)

    def __call__(self, weights: Weights) -> tuple[Array, Array]:
        flat = weights.flat()
        shortfall = (LEAST_RESPONSE - (responses := self._responses(weights, flat[None])))[0]
        if not (wrong := shortfall > 0).any():
            return np.empty(0), np.empty((0, len(flat)))
        slopes = (responses - self._responses(weights, flat + NUDGE * np.eye(len(flat))))[:, wrong].T / NUDGE
        stiffness = SIGN_STIFFNESS / np.sqrt(len(self.points))
        return stiffness * shortfall[wrong], stiffness * slopes

    def hold(self, weights: Weights) -> bool:
        """Whether no wrong response is worth a mention beside the right ones."""
        responses = self._responses(weights, weights.flat()[None])
        return bool(responses.min() > -SIGN_TOLERANCE * np.median(np.abs(responses)) - 10 * LEAST_RESPONSE)

    def _responses(self, like: Weights, flats: Array) -> Array:
        """Those with a known sign, times that sign, for each row of flattened weights."""
        parts, order = np.split(flats, np.cumsum([part.size for part in like])[:-1], axis=1), like.order
        stack = [part.reshape(len(flats), 1, *own.shape) for part, own in zip(parts, like, strict=True)]
        moves = local_slopes(stack[0], stack[1], self.points)
        reading = local_slopes(stack[2], stack[3], self.points[:, :order])
        state = push = moves[..., order : order + len(self.signs)]
        responses = []
        for _ in range(self.steps):
            responses.append((reading @ state * self.signs.T)[..., self.signs.T != 0].reshape(len(flats), -1))
            state = moves[..., :order] @ state + push
        return np.hstack(responses)


def local_slopes(outer: Array, inner: Array, points: Array) -> Array:
    """A layer's derivatives (…, points, rows, z without its 1) at `points`."""
    width, values = inner.shape[-1], np.tanh(inner[..., :-1] @ points[..., None] + inner[..., -1:])
    return np.asarray(outer[..., :width] + outer[..., width:] @ ((1 - values**2) * inner))[..., :-1]
