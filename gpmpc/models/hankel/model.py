"""Causal γ-DDPC, as a predictor that knows its own variance.

The Hankel matrix has a column for each window of the log. With the LQ decomposition [1; Z_past; D, U_future] = L Q,
any combination g of those columns in Q's row space has the coordinates γ = L⁻¹ window, and ‖g‖ = ‖γ‖. L is the
Cholesky factor of the matrix times its transpose, so nothing that is kept grows with the log.
"""

from itertools import product

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat
from scipy.linalg import cholesky, solve_triangular

from gpmpc import settings
from gpmpc._jit.arrays import Array, Indices, Mask, NamedArrays
from gpmpc.errors import InputError
from gpmpc.logs.holdout import thin
from gpmpc.logs.lags import Lags
from gpmpc.logs.log import Log, Past
from gpmpc.models.direct import DirectModel
from gpmpc.models.hankel.equations import linearise
from gpmpc.models.ridge import Standard, on_slopes, penalised, solve_ridge
from gpmpc.problem.dynamics import Linearisation

PAST_LENGTHS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
RIDGES = (1e-1, 1e-2, 1e-3, 1e-4, 1e-6, 1e-8)
FOLDS = 4
MOST_WINDOWS = 20_000  # a longer log is thinned, which bounds time and memory
MOST_PAST_VALUES = 400


class Hankel(DirectModel):
    """Combinations of the log's own windows, as DeePC predicts with them."""

    class Settings(settings.Settings):
        lags: int | None = Field(None, ge=1, le=200)
        """Length of the past that a combination must match. Chosen by cross-validation if null."""
        ridge: PositiveFloat | None = None
        """The slack in that match, as a penalty per window on standardised signals. Chosen likewise if null."""
        regularisation: NonNegativeFloat = 1.0
        """Scales the penalty on ‖g‖². At 1 it is the cost that the predictor's variance is expected to add."""

    affine = True

    weights: Array  # (devices, steps · outputs, window)
    whitening: Array  # (devices, steps · (disturbances + inputs), window): the last rows of L⁻¹
    errors: Array  # (devices, steps, outputs): standard deviation in cross-validation
    deviation: Array  # the same, where the coming disturbances are only expected

    def identify(self, log: Log) -> None:
        lengths, ridges = self._past_lengths(log), (self.settings.ridge,) if self.settings.ridge else RIDGES
        candidates = list(product(lengths, ridges))
        squares = np.array([self._cross_validate(log, device, candidates) for device in range(log.devices)])
        # The earliest candidate is the simplest, and rounding must not decide against it.
        scores = np.log(squares).mean(axis=(0, 2))
        best = int(np.argmax(scores <= scores.min() + 1e-3))
        lags, ridge = candidates[best]
        self.chosen = {"lags": lags, "ridge": ridge}
        weights, whitening = zip(*(self._factorise(log, each, lags, ridge) for each in range(log.devices)), strict=True)
        errors = np.sqrt(squares[:, best])
        learned = {"weights": weights, "whitening": whitening, "errors": errors, "deviation": errors, "lags": lags}
        self.restore({name: np.array(value) for name, value in learned.items()})
        self.deviation = np.hypot(self.errors, [self._forecast_errors(log, each) for each in range(log.devices)])

    def predict_horizon(self, device: int, past: Past, inputs: Array, disturbances: Array) -> Array:
        windows, (batch, steps) = _windows(self.history, past, inputs, disturbances), inputs.shape[:2]
        weights = self.weights[device, : steps * past.outputs.shape[2], : windows.shape[1]]
        return (windows @ weights.T).reshape(batch, steps, -1)

    def linearise(self, past: Past, plan: Array, disturbances: Array, result: Linearisation) -> None:
        if plan.shape[1] != self.purpose.horizon:
            super().linearise(past, plan, disturbances, result)
            return
        learned, windows = (self.weights, self.whitening), _windows(self.history, past, plan, disturbances)
        linearise(*learned, self._penalties, windows, result.outputs, result.sensitivity, result.covariance)

    def standard_deviation(self, past: Past, plan: Array, disturbances: Array) -> Array | None:
        return self.deviation[:, : plan.shape[1]] if plan.shape[1] <= self.purpose.horizon else None

    def export(self) -> NamedArrays:
        learned: NamedArrays = {"weights": self.weights, "whitening": self.whitening, "errors": self.errors}
        return learned | {"deviation": self.deviation, "lags": np.array(self.history)}

    def restore(self, arrays: NamedArrays) -> None:
        self.history, self.has_modes = int(arrays["lags"]), self.settings.regularisation > 0
        horizon, outputs, size = self.purpose.horizon, len(self.signals.outputs), self._size(self.history)
        self.weights = arrays["weights"].reshape(self.devices, horizon * outputs, size).copy()
        self.whitening = arrays["whitening"].reshape(self.devices, horizon * self._step_width, size).copy()
        self.errors = arrays["errors"].reshape(self.devices, horizon, outputs).copy()
        self.deviation = arrays["deviation"].reshape(self.errors.shape).copy()
        self._penalties = self.settings.regularisation * self.errors**2

    @property
    def _step_width(self) -> int:
        return len(self.signals.disturbances + self.signals.inputs)

    def _size(self, lags: int) -> int:
        """Values in a window."""
        return 1 + lags * (len(self.signals.outputs) + self._step_width) + self.purpose.horizon * self._step_width

    def _past_lengths(self, log: Log) -> list[int]:
        """Those to try: they leave most of the log's windows, and twice as many as a window has values."""
        horizon, shortest = self.purpose.horizon, self.settings.lags or 1
        windows, needed = len(log.origins(shortest, horizon)), 2 * self._size(shortest)
        if windows < needed:
            raise InputError(
                f"DeePC needs {needed} windows of {shortest + horizon + 1} rows without a gap, as in "
                f"{needed + shortest + horizon} rows; the log has {windows}."
            )
        return [shortest] + [
            lags
            for lags in (() if self.settings.lags else PAST_LENGTHS[1:])
            if len(log.origins(lags, horizon)) >= max(0.6 * windows, 2 * self._size(lags))
            and self._size(lags) - self._size(0) <= MOST_PAST_VALUES
        ]

    def _hankel(self, log: Log, device: int, lags: int) -> tuple[Standard, Array]:
        """A row for each window: its standardised values, and then the outputs' changes that followed."""
        origins = thin(log.origins(lags, self.purpose.horizon), MOST_WINDOWS)
        past, future = log.past(device, origins, lags), log.future(device, origins, self.purpose.horizon)
        values = _windows(lags, past, future.inputs, future.disturbances)[:, 1:]
        standard, changes = Standard.of(values), future.outputs - past.outputs[:, -1:]
        return standard, np.hstack([standard.design(values), changes.reshape(len(origins), -1)])

    def _solve(self, moments: Array, ridge: float) -> Array:
        """Weights (window, steps · outputs) from the sums of products of `_hankel`. No step reads a later one."""
        later = np.repeat(np.arange(self.purpose.horizon)[::-1], len(self.signals.outputs))
        size = len(moments) - len(later)
        causal: Mask = np.arange(size)[:, None] < size - later * self._step_width
        return solve_ridge(moments[:size, :size], moments[:size, size:], on_slopes(ridge * moments[0, 0], size), causal)

    def _cross_validate(self, log: Log, device: int, candidates: list[tuple[int, float]]) -> Array:
        """Mean squared errors (candidates, steps · outputs), on the windows that the longest past leaves."""
        longest = candidates[-1][0]
        hankel = self._hankel(log, device, longest)[1]
        folds = np.array([part.T @ part for part in np.array_split(hankel, FOLDS)])
        squares = np.zeros((len(candidates), hankel.shape[1] - self._size(longest)))
        for total, (lags, ridge) in zip(squares, candidates, strict=True):
            kept = self._shortened(longest, lags, hankel.shape[1])
            moments = folds[:, kept[:, None], kept]
            for held_out, known in zip(moments, moments.sum(axis=0) - moments, strict=True):
                residual = np.vstack([self._solve(known, ridge), -np.eye(len(total))])
                total += np.sum(residual * (held_out @ residual), axis=0)
        rounding = 1e-12 * np.diagonal(folds.sum(axis=0))[-squares.shape[1] :] + np.finfo(float).tiny * len(hankel)
        return np.maximum(squares, rounding) / len(hankel)

    def _shortened(self, longest: int, lags: int, columns: int) -> Indices:
        """The columns of `_hankel` for the `longest` past that a shorter one has too."""
        kinds = self.signals.outputs, self.signals.inputs, self.signals.disturbances
        ages = np.concatenate([[0], *(np.repeat(np.arange(longest), len(names)) for names in kinds)])
        return np.r_[np.flatnonzero(ages < lags), len(ages) : columns]

    def _factorise(self, log: Log, device: int, lags: int, ridge: float) -> tuple[Array, Array]:
        """One device's `weights` and `whitening`, in the signals' own units."""
        standard, hankel = self._hankel(log, device, lags)
        moments, size, outputs = hankel.T @ hankel, self._size(lags), len(self.signals.outputs)
        weights = standard.in_units(self._solve(moments, ridge).T)
        weights[:, 1 : 1 + outputs] += np.tile(np.eye(outputs), (self.purpose.horizon, 1))
        factor = cholesky(penalised(moments[:size, :size], on_slopes(ridge * len(hankel), size)), lower=True)
        inverse = solve_triangular(factor, np.eye(size), lower=True)
        return weights, standard.in_units(inverse[size - self.purpose.horizon * self._step_width :])

    def _forecast_errors(self, log: Log, device: int) -> Array:
        """How far predictions (steps, outputs) move when expected disturbances take the place of the true ones."""
        origins = thin(log.origins(self.history, self.purpose.horizon), MOST_WINDOWS // 10)
        past, future = self.pasts(log, device, origins), log.future(device, origins, self.purpose.horizon)
        informed, guessed = (
            self.predict_horizon(device, past, future.inputs, coming)
            for coming in (future.disturbances, self.expected(device, past, future.disturbances))
        )
        return np.sqrt(np.mean((guessed - informed) ** 2, axis=0))


def _windows(lags: int, past: Past, inputs: Array, disturbances: Array) -> Array:
    """For each of a batch: 1, the past (newest first), and each step's disturbances and inputs."""
    ahead = np.concatenate([disturbances, inputs], axis=2).reshape(len(inputs), -1)
    return np.concatenate([np.ones((len(inputs), 1)), Lags(lags, lags, lags).vectors(past), ahead], axis=1)
