"""The NARX's state: a few lags, slow averages that stand for the long past, and the time of day."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from gpmpc.arrays import Array, Indices
from gpmpc.logs.lags import Lags
from gpmpc.logs.log import Past, Signals

DAY = 86400.0
AVERAGING_STEPS = (4, 12, 36)  # time constants


@dataclass(frozen=True)
class StateLayout:
    """The lags, then each average of the outputs and inputs up to step k−1, then cos and sin of each harmonic."""

    signals: Signals
    lags: Lags
    averages: int
    harmonics: int

    @property
    def history(self) -> int:
        return max(*self.lags, 2 * AVERAGING_STEPS[self.averages - 1] if self.averages else 1)

    def states(self, past: Past) -> Array:
        """The state (batch, states) at step k. Where the past is too short, its oldest row stands for the rest."""
        parts = [self.lags.vectors(past)]
        if self.averages:
            for signal in (past.outputs[:, -self.history : -1], past.inputs[:, -self.history :]):
                parts.append((_averaging(self.averages, signal.shape[1]) @ signal).reshape(len(signal), -1))
        if self.harmonics:
            parts.append(np.exp(1j * np.outer(past.time % DAY, self._frequencies)).view(np.float64))
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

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

    @property
    def _frequencies(self) -> Array:
        return np.arange(1, self.harmonics + 1, dtype=np.float64) * (2 * np.pi / DAY)

    @property
    def _sizes(self) -> tuple[tuple[int, int], int, int]:
        """Outputs and inputs; entries of the lags; entries of the whole state."""
        averaged, lagged = (len(self.signals.outputs), len(self.signals.inputs)), len(self.lags.sources(self.signals))
        return averaged, lagged, lagged + self.averages * sum(averaged) + 2 * self.harmonics


@cache
def _averaging(averages: int, rows: int) -> Array:
    """Weights (averages, rows) of exponential averages that start from the oldest row."""
    rates = 1 / np.array(AVERAGING_STEPS[:averages])[:, None]
    weights = rates * (1 - rates) ** np.arange(rows)[::-1]
    weights[:, 0] /= rates[:, 0]
    return weights
