"""k-LinReg (Lauer 2013), with a classifier that picks the mode at run time."""

from functools import cache
from typing import NamedTuple

import numpy as np
from pydantic import Field

from gpmpc import settings
from gpmpc._jit.arrays import Array, Indices, NamedArrays
from gpmpc.errors import InputError
from gpmpc.logs.holdout import hold_out_weeks, thin
from gpmpc.logs.lags import Lags
from gpmpc.logs.log import Log, Past
from gpmpc.models.base import OneStepModel
from gpmpc.models.direct import DirectModel
from gpmpc.models.ridge import Standard, on_slopes, solve_ridge
from gpmpc.models.switching import SwitchingDynamics
from gpmpc.models.trees.flat import Tree, join_trees, leaf_moments
from gpmpc.models.trees.growing import Grower, count_pairs

ROWS_PER_MODE = 10
FITTING_ROWS = 20_000
TUNING_ROWS = 2_000
MOST_ITERATIONS = 30
OPTIONS = {"lags": (1, 3, 7), "ridge": (1e-6, 1e-3, 1e-2, 1e-1), "modes": (2, 3, 5)}


class Structure(NamedTuple):
    lags: int
    ridge: float
    modes: int


class KLinReg(DirectModel, OneStepModel):
    """Switching ARX by k-LinReg (Lauer 2013); a classifier picks the mode, which holds over the horizon."""

    class Settings(settings.Settings):
        modes: int | None = Field(None, ge=1, le=32)
        """Affine models for each output. None = tuned."""
        lags: int | None = Field(None, ge=1, le=24)
        """Latest values of each output and input in the model. None = tuned."""
        ridge: float | None = Field(None, ge=0)
        """Penalty per sample on a mode's standardised weights. None = tuned."""
        starts: int = Field(5, ge=1, le=1000)
        """Random starts, of which the one with the least residual is kept."""

    affine = True
    structure: Structure
    dynamics: SwitchingDynamics

    def identify(self, log: Log) -> None:
        options = {
            name: values if (given := getattr(self.settings, name)) is None else (given,)
            for name, values in OPTIONS.items()
        }
        before, horizon = int(options["lags"][0]) - 1 + self.purpose.delayed, self.purpose.horizon
        needed, windows = ROWS_PER_MODE * max(2, options["modes"][0]), len(log.origins(before, horizon))
        if windows < needed:
            raise InputError(
                f"klinreg needs {needed + before + horizon} rows without a gap, or {needed} windows of"
                f" {before + horizon + 1} rows; the log has {windows} such windows."
            )
        options["modes"] = tuple(modes for modes in options["modes"] if ROWS_PER_MODE * modes <= windows)
        options["lags"] = tuple(
            lags for lags in options["lags"] if len(self._origins(log, lags, horizon)) >= max(needed, 0.6 * windows)
        )
        structure = self._tune(log, options)
        self.chosen = structure._asdict()
        origins = self._origins(log, structure.lags, 1)
        self._fit(log, log.devices, thin(origins, FITTING_ROWS), structure, self.settings.starts)

    def state(self, past: Past, disturbances: Array, device: int | None = None) -> Array:
        lagged = self.lags.vectors(past)
        features = np.hstack([lagged, disturbances[:, 0]])
        if device is None:
            leaves = [
                [self._classifier.apply(features[d : d + 1], root)[0] for root in roots]
                for d, roots in enumerate(self._roots)
            ]
            return np.hstack([lagged, self._mode_of_leaf[np.array(leaves)]])
        modes = [self._mode_of_leaf[self._classifier.apply(features, root)] for root in self._roots[device]]
        return np.column_stack([lagged, *modes])

    def predict_horizon(self, device: int, past: Past, inputs: Array, disturbances: Array) -> Array:
        return OneStepModel.predict(self, device, past, inputs, disturbances)

    def export(self) -> NamedArrays:
        arrays = {"structure": np.array(self.structure, float), "weights": self.dynamics.weights, "roots": self._roots}
        return arrays | self._classifier._asdict() | {"mode_of_leaf": self._mode_of_leaf}

    def restore(self, arrays: NamedArrays) -> None:
        lags, ridge, modes = arrays["structure"].tolist()
        self.structure, self.lags = Structure(int(lags), ridge, int(modes)), Lags(int(lags), int(lags) - 1)
        self._classifier, self._roots = Tree(arrays["nodes"], arrays["thresholds"]), arrays["roots"]
        self._mode_of_leaf = arrays["mode_of_leaf"]
        sources, outputs = self.lags.sources(self.signals), len(self.signals.outputs)
        size, disturbances = len(sources), len(self.signals.disturbances)
        self._classifier.check(size + disturbances)
        shape = (len(self._roots), outputs, modes, 1 + size + outputs + len(self.signals.inputs) + disturbances)
        if arrays["weights"].shape != shape or not np.isin(self._roots, range(len(self._classifier.nodes))).all():
            raise ValueError("its arrays do not fit its structure")
        sources = np.r_[np.where(sources >= size, sources + outputs, sources), size + np.arange(outputs)]
        self.dynamics = SwitchingDynamics(sources, arrays["weights"])

    def _origins(self, log: Log, lags: float, after: int) -> Indices:
        return log.origins(int(lags) - 1 + self.purpose.delayed, after)

    def _tune(self, log: Log, options: dict[str, tuple]) -> Structure:
        """Raise one setting at a time while that lowers the first device's held-out error over the horizon."""
        horizon = self.purpose.horizon
        origins = self._origins(log, options["lags"][-1], horizon)
        known, held_out = (thin(part, TUNING_ROWS) for part in hold_out_weeks(log, origins, horizon))
        past = log.past(0, held_out, max(options["lags"][-1], self.rows_read))
        future = log.future(0, held_out, horizon)
        expected = self.expected(0, past, future.disturbances)
        floor = 1e-12 * future.outputs.var(axis=0) + np.finfo(float).tiny

        @cache
        def error(structure: Structure) -> float:
            self._fit(log, 1, known, structure, starts=2)
            squares = (self.predict(0, past, future.inputs, expected) - future.outputs) ** 2
            return float(np.log(squares.mean(axis=0) + floor).mean())

        best = Structure(**{name: values[0] for name, values in options.items()})
        for name, values in options.items():
            for value in values[1:]:
                if not error(larger := best._replace(**{name: value})) < error(best):
                    break
                best = larger
        return best

    def _fit(self, log: Log, devices: int, origins: Indices, structure: Structure, starts: int) -> None:
        lags, outputs = Lags(structure.lags, structure.lags - 1), len(log.signals.outputs)
        random = settings.random_stream(self.purpose.seed, "klinreg")
        weights, trees, majorities = [], [], []
        for device in range(devices):
            past, future = log.past(device, origins, structure.lags), log.future(device, origins, 1)
            # A forecaster supplies d(k) even where it is measured late.
            given = future.disturbances if self.forecaster else self.purpose.visible(past, future.disturbances)
            lagged, seen = lags.vectors(past), given[:, 0]
            regressors, features = np.hstack([lagged, future.inputs[:, 0], seen]), np.hstack([lagged, seen])
            standard, grower = Standard.of(regressors), Grower(features)
            design = standard.design(regressors)
            for target in np.ascontiguousarray(future.outputs[:, 0].T):
                fits = (_alternate(design, target, structure, random) for _ in range(starts))
                _, fitted, labels = min(fits, key=lambda fit: fit[0])
                weights.append(np.insert(standard.in_units(fitted), [1 + lagged.shape[1]] * outputs, 0.0, axis=1))
                trees.append(tree := grower.classify(labels, max(5, min(len(origins), 10_000) // 50)))
                majorities.append(count_pairs(tree.apply(features), labels, (tree.leaves, len(fitted))).argmax(axis=1))
        classifier, roots = join_trees(trees)
        arrays = {
            "structure": np.array(structure, float),
            "weights": np.reshape(weights, (devices, outputs, structure.modes, -1)),
            "roots": roots.reshape(devices, outputs),
            "mode_of_leaf": np.concatenate(majorities),
        }
        self.restore(arrays | classifier._asdict())


def _alternate(
    design: Array, target: Array, structure: Structure, random: np.random.Generator
) -> tuple[float, Array, Indices]:
    """Refit the modes and reassign the samples in turn. Gives the squared residual, the weights and the labels."""
    labels = random.permutation(len(target)) % structure.modes
    weights, residual = np.zeros((structure.modes, design.shape[1])), np.inf
    for _ in range(MOST_ITERATIONS):
        gram, moment = leaf_moments(design, target, labels, structure.modes)
        used = gram[:, 0, 0] > 0  # a mode that lost all its samples keeps its weights
        penalty = on_slopes(structure.ridge * gram[used, 0, :1], design.shape[1])
        weights[used] = solve_ridge(gram[used], moment[used], penalty)
        squares = (weights @ design.T - target) ** 2
        labels, before, residual = squares.argmin(axis=0), residual, float(squares.min(axis=0).sum())
        if residual >= before * (1 - 1e-3):
            break
    return residual, weights, labels
