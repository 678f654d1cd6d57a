"""The data set of eq. 19, and the trees and leaf models that are fitted on it."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpmpc._jit.arrays import Array, Indices
from gpmpc.logs.lags import Lags
from gpmpc.logs.log import DAY, Log, Past
from gpmpc.models.ridge import Standard, on_slopes, penalised, solve_ridge, solve_signed
from gpmpc.models.trees.flat import Tree, leaf_moments
from gpmpc.models.trees.growing import Grower

CLOCK_FEATURES = 2


def known_features(past: Past, lags: Lags, clock: bool) -> Array:
    """x(k) and the past disturbances, and then, with `clock`, the time of day and the weekday."""
    lagged = lags.vectors(past)
    if not clock:
        return lagged
    days, seconds = np.divmod(past.time, DAY)
    return np.column_stack([lagged, seconds, (days + 3) % 7])  # 1970 began on a Thursday


class Samples:
    """One device's windows. Both tables are in order of time, so each step reads a leading part of them."""

    def __init__(
        self, log: Log, device: int, origins: Indices, lags: Lags, horizon: int, sees_present: bool, settings: Any
    ) -> None:
        lagged = known_features(log.past(device, origins, max(lags)), lags, settings.clock)
        future = log.future(device, origins, horizon)
        self._states, self._lagged = lags.outputs * log.outputs.shape[2], lagged.shape[1]
        self._inputs, self._disturbances = log.inputs.shape[2], log.disturbances.shape[2]
        self.features = np.hstack([lagged, future.disturbances.reshape(len(origins), -1)])
        self.regressors = np.hstack([lagged[:, : self._states], future.inputs.reshape(len(origins), -1)])
        self.targets = future.outputs
        self.measured = self._lagged + sees_present * self._disturbances
        """How many features make s_0."""
        input_signs = [settings.signs.get(name, 0) for name in log.signals.inputs]
        self._signs = np.r_[np.zeros(1 + self._states), np.tile(input_signs, horizon)]

    def foreseen(self, step: int) -> int:
        """How many features make s_j."""
        return self._lagged + (step + 1) * self._disturbances if step else self.measured

    def width(self, step: int) -> int:
        """How many weights a leaf model of this step has."""
        return 1 + self._states + (step + 1) * self._inputs

    @cached_property
    def grower(self) -> Grower:
        return Grower(self.features)

    @cached_property
    def standard(self) -> Standard:
        return Standard.of(self.regressors)

    @cached_property
    def design(self) -> Array:
        return self.standard.design(self.regressors)

    def partition(self, step: int, output: int, columns: int, leaf_size: int) -> "Partition":
        """The tree T_j on the first `columns` features."""
        target = np.ascontiguousarray(self.targets[:, step, output])
        tree = self.grower.regress(target, columns, leaf_size)
        leaves, design = tree.apply(self.features), np.ascontiguousarray(self.design[:, : self.width(step)])
        moments = leaf_moments(design, target, leaves, tree.leaves)
        return Partition(tree, leaves, *moments, self.standard, self._signs[: self.width(step)])

    def evaluate(self, weights: Array, leaves: Indices) -> Array:
        """Eq. 4 for each sample, with the weights of its leaf."""
        return weights[leaves, 0] + np.einsum("ij,ij->i", weights[leaves, 1:], self.regressors)


class Partition(NamedTuple):
    """A tree, with all that the least squares in its leaves need."""

    tree: Tree
    leaf_of_sample: Indices
    gram: Array
    moment: Array
    standard: Standard
    signs: Array  # that each weight must have; 0 leaves it free

    def weights(self, ridge: float) -> Array:
        """(leaves, width) on 1, x(k) and the inputs of the whole horizon, of which the later ones get zero."""
        weights = np.zeros((len(self.gram), 1 + len(self.standard.mean)))
        penalty = on_slopes(ridge * self.gram[:, 0, :1], len(self.signs))
        fitted = solve_ridge(self.gram, self.moment, penalty)
        for leaf in np.flatnonzero((fitted * self.signs < 0).any(axis=1)):
            fitted[leaf] = solve_signed(penalised(self.gram[leaf], penalty[leaf]), self.moment[leaf], self.signs)
        weights[:, : self.moment.shape[1]] = fitted
        return self.standard.in_units(weights)


def row_shares(counts: Indices) -> Array:
    """Eq. 8. Every leaf holds samples, so no row is empty."""
    return counts / counts.sum(axis=1, keepdims=True)
