"""The regressors of the ARX family, defined once for fitting, predicting and linearising."""

from functools import cache
from typing import NamedTuple

import numpy as np

from gpmpc.arrays import Array, Indices
from gpmpc.logs.log import Past

DAY = 86400.0
BLOCK_ENDS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)  # older lags enter as means over ever longer blocks
PRODUCT_BLOCKS = (1, 2, 4, 8)
HARMONICS = 6
PLAIN, PRODUCT, CLOCK = range(3)


@cache
def _pooling(ends: tuple[int, ...], depth: int) -> tuple[Array, Indices]:
    """The matrix that takes a signal's last rows to its means over the blocks within `depth`, and their ends."""
    last = np.array([end for end in ends if end <= depth], np.int64)
    lags, first = np.arange(last.max(initial=0), 0, -1), np.r_[0, last[:-1]][: len(last)]
    return ((lags > first[:, None]) & (lags <= last[:, None])) / (last - first)[:, None], last


def _pooled(signal: Array, ends: tuple[int, ...], depth: int) -> Array:
    matrix = _pooling(ends, depth)[0]
    return (matrix @ signal[:, signal.shape[1] - matrix.shape[1] :]).reshape(len(signal), -1)


class Columns(NamedTuple):
    """What each regressor is. They are ordered so that each step of the horizon reads only the leading ones."""

    signal: Indices  # which signal or product it is a value of
    kind: Indices
    lag: Indices  # the oldest that it reads
    step: Indices  # the first that may read it


class Regressors(NamedTuple):
    """Arrays have a row for each device, or one row that serves a whole batch."""

    depth: int  # lags
    sighted: int  # steps of the horizon whose disturbances enter
    products: bool
    clock: bool
    channels: Indices  # the disturbances that are not combinations of others
    input_centre: Array  # (devices, 1, inputs): products are taken around the means
    disturbance_centre: Array  # (devices, 1, channels)
    gate_channel: Indices  # (devices, 1, gates), among `channels`
    gate_threshold: Array  # (devices, 1, gates); infinite where a device has fewer

    def of_device(self, device: int) -> "Regressors":
        stacked = ("input_centre", "disturbance_centre", "gate_channel", "gate_threshold")
        return self._replace(**{name: getattr(self, name)[device : device + 1] for name in stacked})

    def conditions(self, disturbances: Array) -> Array:
        """The centred disturbances (batch, steps, ·), then the indicators of those above their thresholds."""
        kept = disturbances[..., self.channels]
        if not self.gate_channel.size:
            return kept - self.disturbance_centre
        gates = np.take_along_axis(kept, self.gate_channel, axis=2) > self.gate_threshold
        return np.concatenate([kept - self.disturbance_centre, gates], axis=2)

    def _products(self, inputs: Array, conditions: Array) -> Array:
        crossed = (inputs - self.input_centre)[..., None] * conditions[..., None, : conditions.shape[2] * self.products]
        return crossed.reshape(*inputs.shape[:2], -1)

    def matrix(self, past: Past, inputs: Array, conditions: Array) -> Array:
        """The regressors (batch, columns) for these steps of planned `inputs` and their `conditions`."""
        depth, now, met = self.depth, past.outputs[:, -1], self.conditions(past.disturbances[:, -self.depth :])
        recent = min(depth, PRODUCT_BLOCKS[-1])
        angles = (2 * np.pi / DAY * (past.time % DAY))[:, None] * np.arange(1, 1 + HARMONICS * self.clock)
        seen = conditions * (np.arange(inputs.shape[1]) < self.sighted)[:, None]
        planned = np.concatenate([inputs, seen, self._products(inputs, conditions)], axis=2)
        parts = [
            now,
            _pooled(past.outputs[:, :-1] - now[:, None], BLOCK_ENDS, depth - 1),
            _pooled(past.inputs, BLOCK_ENDS, depth),
            _pooled(met, BLOCK_ENDS, depth),
            _pooled(self._products(past.inputs[:, -recent:], met[:, -recent:]), PRODUCT_BLOCKS, depth),
            np.sin(angles),
            np.cos(angles),
            planned.reshape(len(now), -1),
        ]
        return np.concatenate(parts, axis=1)

    def columns(self, outputs: int, steps: int) -> Columns:
        """What `matrix` holds."""
        inputs, conditions = self.input_centre.shape[2], len(self.channels) + self.gate_channel.shape[2]
        products, ends = inputs * conditions * self.products, _pooling(BLOCK_ENDS, self.depth)[1]
        sizes = [outputs, outputs, inputs, conditions, products, 2 * HARMONICS * self.clock]
        level, y, u, d, crossed, clock = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        groups = [(level, PLAIN, 1, 0)]
        groups += [(y, PLAIN, end + 1, 0) for end in _pooling(BLOCK_ENDS, self.depth - 1)[1]]
        groups += [(signals, PLAIN, end, 0) for signals in (u, d) for end in ends]
        groups += [(crossed, PRODUCT, end, 0) for end in _pooling(PRODUCT_BLOCKS, self.depth)[1]]
        groups += [(clock, CLOCK, 0, 0)]
        for step in range(steps):
            groups += [(u, PLAIN, 0, step), (d, PLAIN, 0, step), (crossed, PRODUCT, 0, step)]
        return Columns(*np.array([(signal, *rest) for signals, *rest in groups for signal in signals], np.int64).T)

    def exposure(self, weights: Array, inputs: Array, steps: int) -> tuple[Array, Array]:
        """How the first step's `weights` (devices, outputs, columns) respond to its disturbances under its `inputs`.

        Gives the response (devices, outputs, channels) and its slope (devices, outputs, inputs, channels).
        """
        n_inputs, channels = inputs.shape[1], len(self.channels)
        n_conditions = channels + self.gate_channel.shape[2]
        width = n_inputs + n_conditions + n_inputs * n_conditions
        first = weights[..., -steps * width :][..., n_inputs:width].reshape(*weights.shape[:2], 1 + n_inputs, -1)
        direct, crossed = first[..., 0, :channels], first[..., 1:, :channels]
        return direct + np.einsum("doic,di->doc", crossed, inputs - self.input_centre[:, 0]), crossed

    def sensitivity(self, weights: Array, conditions: Array) -> Array:
        """The slope (devices, rows, steps, inputs) of `weights` (devices, rows, columns) along the planned inputs."""
        (devices, steps, n_conditions), inputs = conditions.shape, self.input_centre.shape[2]
        width = inputs + n_conditions + inputs * n_conditions * self.products
        planned = weights[..., -steps * width :].reshape(devices, -1, steps, width)
        if not self.products:
            return planned[..., :inputs]
        crossed = planned[..., inputs + n_conditions :].reshape(*planned.shape[:3], inputs, n_conditions)
        return planned[..., :inputs] + np.einsum("drsic,dsc->drsi", crossed, conditions)
