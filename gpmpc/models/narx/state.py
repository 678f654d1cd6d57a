"""The NARX's state: a few lags, slow averages that stand for the long past, and the time of day."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpmpc._jit.arrays import Array, Indices
from gpmpc._jit.compiled import compiled, kernel
from gpmpc.logs.lags import Lags
from gpmpc.logs.log import DAY, Past, Signals

AVERAGING_STEPS = (4, 12, 36)  # time constants


@dataclass(frozen=True)
class StateLayout:
    """The lags, then each average of the outputs and inputs up to step k−1, then cos and sin of each harmonic."""

    signals: Signals
    lags: Lags
    averages: int
    harmonics: int

    @cached_property
    def history(self) -> int:
        return max(*self.lags, 2 * AVERAGING_STEPS[self.averages - 1] if self.averages else 1)

    def states(self, past: Past) -> Array:
        """The state (batch, states) at step k. Where the past is too short, its oldest row stands for the rest."""
        lagged = self.lags.vectors(past)
        if not (self.averages or self.harmonics):
            return lagged
        return _extend(lagged, past.outputs, past.inputs, past.time, self.history, self.averages, self._frequencies)

    def ageing(self) -> tuple[Indices, Array]:
        """The linear map from a point to the next state, but for the new outputs: (state, source) pairs and gains."""
        sources, (n_outputs, n_inputs), lagged, size = self.lags.sources(self.signals), *self._sizes
        extra = size - lagged
        entries = [(row, source + extra * (source >= lagged), 1.0) for row, source in enumerate(sources) if source >= 0]
        row = lagged
        for first, count in ((0, n_outputs), (size, n_inputs)):
            for steps in AVERAGING_STEPS[: self.averages]:
                for source in range(first, first + count):
                    entries += [(row, row, 1 - 1 / steps), (row, source, 1 / steps)]
                    row += 1
        for turn in self._frequencies * self.signals.step_seconds:
            cos, sin = np.cos(turn), np.sin(turn)
            entries += [(row, row, cos), (row, row + 1, -sin), (row + 1, row, sin), (row + 1, row + 1, cos)]
            row += 2
        table = np.array(entries).reshape(-1, 3)
        return table[:, :2].astype(np.int64), table[:, 2].copy()

    def references(self) -> Indices:
        """For each entry of a point, the newer output that it is measured from, or −1."""
        (n_outputs, n_inputs), lagged, size = self._sizes
        references = np.full(size + n_inputs + len(self.signals.disturbances), -1)
        references[n_outputs : self.lags.outputs * n_outputs] = np.arange((self.lags.outputs - 1) * n_outputs)
        references[lagged : lagged + self.averages * n_outputs] = np.tile(np.arange(n_outputs), self.averages)
        return references

    @cached_property
    def _frequencies(self) -> Array:
        return np.arange(1, self.harmonics + 1, dtype=np.float64) * (2 * np.pi / DAY)

    @property
    def _sizes(self) -> tuple[tuple[int, int], int, int]:
        """Outputs and inputs; entries of the lags; entries of the whole state."""
        averaged, lagged = (len(self.signals.outputs), len(self.signals.inputs)), len(self.lags.sources(self.signals))
        return averaged, lagged, lagged + self.averages * sum(averaged) + 2 * self.harmonics


@compiled
def _extend(
    lagged: Array, outputs: Array, inputs: Array, time: Array, history: int, averages: int, frequencies: Array
) -> Array:
    states = np.empty(
        (len(lagged), lagged.shape[1] + averages * (outputs.shape[2] + inputs.shape[2]) + 2 * len(frequencies))
    )
    for b in range(len(states)):
        for i in range(lagged.shape[1]):
            states[b, i] = lagged[b, i]
        filled = _average(outputs[b], history, 1, averages, states[b], lagged.shape[1])
        filled = _average(inputs[b], history, 0, averages, states[b], filled)
        for i, frequency in enumerate(frequencies):
            phase = frequency * (time[b] % DAY)
            states[b, filled + 2 * i], states[b, filled + 2 * i + 1] = np.cos(phase), np.sin(phase)
    return states


@kernel
def _average(signal: Array, rows: int, skipped: int, averages: int, state: Array, filled: int) -> int:
    """Exponential averages over the last `rows` but the `skipped` newest, each started from the oldest."""
    first = max(len(signal) - rows, 0)
    for average in range(averages):
        rate = 1 / AVERAGING_STEPS[average]
        for i in range(signal.shape[1]):
            value = signal[first, i]
            for row in range(first + 1, len(signal) - skipped):
                value += rate * (signal[row, i] - value)
            state[filled] = value
            filled += 1
    return filled
