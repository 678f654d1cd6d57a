"""The regressors of the ARX family, defined once for fitting, predicting and linearising."""

import math
from typing import NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array, Indices
from gpmpc._jit.compiled import compiled, kernel
from gpmpc.logs.log import DAY, Past, Signals

BLOCK_ENDS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48])  # older lags enter as means over ever longer blocks
PRODUCT_BLOCKS = np.array([1, 2, 4, 8])
HARMONICS = 6
PLAIN, PRODUCT, CLOCK, NOISE = range(4)


class Columns(NamedTuple):
    """What each regressor is. They are ordered so that each step of the horizon reads only the leading ones."""

    signal: Indices  # which signal or product it is a value of
    kind: Indices
    lag: Indices  # the oldest that it reads
    step: Indices  # the first that may read it


class Regressors(NamedTuple):
    """Arrays have a row for each device."""

    lag_order: int
    sighted: int  # steps of the horizon whose disturbances enter; all, if there are products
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

    def check(self, devices: int, signals: Signals) -> None:
        """Refuse arrays that would lead compiled code astray, as those of a damaged file could."""
        widths = len(signals.inputs), len(self.channels), *2 * self.gate_channel.shape[2:]
        shaped = [array.shape for array in self[-4:]] == [(devices, 1, width) for width in widths]
        indices = (self.channels, len(signals.disturbances)), (self.gate_channel, len(self.channels))
        if not (shaped and self.lag_order > 0 and all(np.isin(index, range(end)).all() for index, end in indices)):
            raise ValueError("its regressors do not fit its signals")

    def matrix(self, past: Past, inputs: Array, disturbances: Array) -> Array:
        """The first device's regressors (batch, columns) for these steps of planned `inputs` and `disturbances`."""
        matrix = np.empty((len(inputs), len(self.columns(past.outputs.shape[2], inputs.shape[1]).kind)))
        _fill_matrix(self, past, np.ascontiguousarray(inputs), np.ascontiguousarray(disturbances), matrix)
        return matrix

    def columns(self, outputs: int, steps: int) -> Columns:
        """What `matrix` holds."""
        inputs, conditions = self.input_centre.shape[2], len(self.channels) + self.gate_channel.shape[2]
        products, ends = inputs * conditions * self.products, BLOCK_ENDS[self.lag_order >= BLOCK_ENDS]
        sizes = [outputs, outputs, inputs, conditions, products, 2 * HARMONICS * self.clock]
        level, y, u, d, crossed, clock = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        groups = [(level, PLAIN, 1, 0)]
        groups += [(y, PLAIN, end + 1, 0) for end in ends[ends < self.lag_order]]
        groups += [(signals, PLAIN, end, 0) for signals in (u, d) for end in ends]
        groups += [(crossed, PRODUCT, end, 0) for end in PRODUCT_BLOCKS[self.lag_order >= PRODUCT_BLOCKS]]
        groups += [(clock, CLOCK, 0, 0)]
        for step in range(steps):
            groups += [(u, PLAIN, 0, step), (d, PLAIN, 0, step), (crossed, PRODUCT, 0, step)]
        return Columns(*np.array([(signal, *rest) for signals, *rest in groups for signal in signals], np.int64).T)


@compiled
def _fill_matrix(regressors: Regressors, past: Past, inputs: Array, disturbances: Array, matrix: Array) -> None:
    for b in range(len(matrix)):
        fill_row(regressors, 0, past, b, inputs[b], disturbances[b], matrix[b])


@kernel
def count_conditions(regressors: Regressors) -> int:
    return len(regressors.channels) + regressors.gate_channel.shape[2]


@kernel
def step_width(regressors: Regressors) -> int:
    """How many regressors each step of the horizon adds: its inputs, its conditions, and their products."""
    n_inputs, n_conditions = regressors.input_centre.shape[2], count_conditions(regressors)
    return n_inputs + n_conditions + n_inputs * n_conditions * regressors.products


@kernel
def _condition(regressors: Regressors, device: int, disturbances: Array, c: int) -> float:
    """A centred disturbance or, after those, the indicator of one above its threshold."""
    gate = c - len(regressors.channels)
    if gate < 0:
        return disturbances[regressors.channels[c]] - regressors.disturbance_centre[device, 0, c]
    value = disturbances[regressors.channels[regressors.gate_channel[device, 0, gate]]]
    return 1.0 if value > regressors.gate_threshold[device, 0, gate] else 0.0


@kernel
def fill_row(
    regressors: Regressors, device: int, past: Past, entry: int, inputs: Array, disturbances: Array, row: Array
) -> None:
    """The regressors of one `entry` of `past`, with these steps of planned signals."""
    outputs, applied, met = past.outputs[entry], past.inputs[entry], past.disturbances[entry]
    now, n_inputs, n_conditions = outputs[-1], applied.shape[1], count_conditions(regressors)
    n_crossed, centre = n_conditions * regressors.products, regressors.input_centre[device, 0]
    for i in range(len(now)):
        row[i] = now[i]
    filled = len(now)
    for group in range(4):
        size = (len(now), n_inputs, n_conditions, n_inputs * n_crossed)[group]
        first, ends = 0, PRODUCT_BLOCKS if group == 3 else BLOCK_ENDS
        for end in ends:
            if end > regressors.lag_order - (group == 0):
                break
            block, share = row[filled : filled + size], 1 / (end - first)
            for i in range(size):
                block[i] = 0.0
            for lag in range(first + 1, end + 1):
                for i in range(len(now) if group == 0 else 0):
                    block[i] += share * (outputs[-1 - lag, i] - now[i])
                for i in range(n_inputs if group == 1 else 0):
                    block[i] += share * applied[-lag, i]
                for c in range(n_conditions if group == 2 else 0):
                    block[c] += share * _condition(regressors, device, met[-lag], c)
                for c in range(n_crossed if group == 3 else 0):
                    condition = share * _condition(regressors, device, met[-lag], c)
                    for i in range(n_inputs):
                        block[i * n_crossed + c] += (applied[-lag, i] - centre[i]) * condition
            first, filled = end, filled + size
    harmonics, angle = HARMONICS * regressors.clock, 2 * np.pi / DAY * (past.time[entry] % DAY)
    for h in range(harmonics):
        row[filled + h], row[filled + harmonics + h] = math.sin((h + 1) * angle), math.cos((h + 1) * angle)
    for j in range(len(inputs)):
        block = row[filled + 2 * harmonics + j * step_width(regressors) :]
        for i in range(n_inputs):
            block[i] = inputs[j, i]
        for c in range(n_conditions):
            condition = _condition(regressors, device, disturbances[j], c)
            block[n_inputs + c] = condition * (j < regressors.sighted)
            for i in range(n_inputs * regressors.products):
                block[n_inputs + (1 + i) * n_conditions + c] = (inputs[j, i] - centre[i]) * condition
