"""How the measured signals behave in a log: the yardstick for later readings, in the signals' own units."""

from typing import NamedTuple, Self

import numpy as np

from gpmpc._jit.arrays import Array
from gpmpc.logs.log import Log


class Habits(NamedTuple):
    """Each field has one entry for each output, then one for each disturbance."""

    least: Array
    most: Array
    largest_change: Array  # in one step
    smallest_change: Array  # other than none: the sensor's resolution
    longest_rest: Array  # steps in a row without a change

    @classmethod
    def of(cls, log: Log) -> Self:
        joined, columns = log.origins(0, 1), []
        for signal in (*np.moveaxis(log.outputs, 2, 0), *np.moveaxis(log.disturbances, 2, 0)):
            changes = np.abs(signal[:, joined + 1] - signal[:, joined])
            largest = changes.max(initial=0.0)
            moves = np.flatnonzero(np.pad(changes, ((0, 0), (1, 1)), constant_values=1.0))
            smallest = changes.min(where=changes > 0, initial=largest)
            columns.append([signal.min(), signal.max(), largest, smallest, np.diff(moves).max() - 1])
        return cls(*np.array(columns).T)
