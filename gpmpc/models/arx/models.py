"""ARX, with products of inputs and disturbances, and with regimes."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat

from gpmpc import settings
from gpmpc._jit.arrays import Array, Indices, NamedArrays, dense
from gpmpc.errors import InputError
from gpmpc.logs.holdout import hold_out_weeks, thin
from gpmpc.logs.log import DAY, Future, Log, Past
from gpmpc.models.arx.equations import Equations, hedge, linearise, predict
from gpmpc.models.arx.fitting import LAG_ORDERS, RIDGES, Choice, fit_steps
from gpmpc.models.arx.gates import Gate, find_gates, with_gates
from gpmpc.models.arx.noise import fit_apart_from_noise
from gpmpc.models.arx.regressors import Regressors
from gpmpc.models.direct import DirectModel
from gpmpc.models.ridge import Standard
from gpmpc.models.signs import StatedSigns, sign_matrix
from gpmpc.problem.dynamics import Linearisation

LEAST_WINDOWS = 24
MOST_WINDOWS = 30_000  # a longer log is thinned, which bounds time and memory
_STORED = ("depth", *Regressors._fields[1:])  # the names in a model file


class Arx(DirectModel):
    """One ridge fit for each step of the horizon, on lagged signals and the planned inputs."""

    class Settings(settings.Settings):
        lags: int | None = Field(None, ge=1, le=LAG_ORDERS[-1])
        """Past steps that it reads, the older ones as block means. Chosen on held-out data if null."""
        ridge: PositiveFloat | None = None
        """Penalty per sample on standardised regressors, towards persistence. Chosen on held-out data if null."""
        adaptation: float | None = Field(None, ge=0, le=1)
        """Share of each error that its controller takes for a lasting bias, unless that sets its own. Null adapts."""
        signs: StatedSigns = Field(default_factory=dict)
        """1 where an input can only raise the outputs, -1 where it can only lower them, by INPUT or INPUT:OUTPUT."""

    affine, complexity = True, 1
    bilinear: ClassVar[bool] = False

    equations: Equations

    def identify(self, log: Log) -> None:
        horizon, lag_orders = self.purpose.horizon, self._lag_orders(log)
        origins = thin(log.origins(lag_orders[-1] * (lag_orders[-1] > 1), horizon), MOST_WINDOWS)
        known, held_out = (np.searchsorted(origins, part) for part in hold_out_weeks(log, origins, horizon))
        regressors = self._plain_regressors(log, lag_orders[-1])

        def samples(device: int) -> tuple[Past, Future]:
            return log.past(device, origins, lag_orders[-1] + 1), log.future(device, origins, horizon)

        devices = range(log.devices)
        gates = [self._gates(regressors.of_device(device), *samples(device), (known, held_out)) for device in devices]
        self._adopt(with_gates(regressors, gates))
        regressors, fitted, errors = self.equations
        ridges = (self.settings.ridge,) if self.settings.ridge else RIDGES
        signs = sign_matrix(self.settings.signs, log.signals)
        fit = partial(fit_steps, parts=(known, held_out), lag_orders=lag_orders, ridges=ridges, signs=signs)
        for device in devices:
            (past, future), own = samples(device), regressors.of_device(device)
            # Learning from predicted disturbances, not these true ones, would validate better and control worse.
            matrix = own.matrix(past, future.inputs, future.disturbances)
            changes = future.outputs - past.outputs[:, -1:]
            weights, squares, choices = fit_apart_from_noise(fit, matrix, changes, own, log.of_device(device), origins)
            if device == 0:
                self.chosen = self._describe(choices, gates[0])
            fitted[device] = weights.reshape(-1, weights.shape[2])
            past, future = self.pasts(log, device, origins[held_out]), Future(*(part[held_out] for part in future))
            informed = (matrix[held_out] @ fitted[device, :, 1:].T + fitted[device, :, 0]).reshape(future.outputs.shape)
            guessed = self.predict_horizon(
                device, past, future.inputs, self.expected(device, past, future.disturbances)
            )
            errors[device] = np.sqrt(squares + np.mean((guessed - past.outputs[:, -1:] - informed) ** 2, axis=0))

    def predict_horizon(self, device: int, past: Past, inputs: Array, disturbances: Array) -> Array:
        return predict(self.equations, device, self._long_enough(past), inputs, disturbances)

    def linearise(self, past: Past, plan: Array, disturbances: Array, result: Linearisation) -> None:
        if plan.shape[1] != self.purpose.horizon:
            super().linearise(past, plan, disturbances, result)
            return
        linearise(self.equations, self._long_enough(past), plan, disturbances, result)
        if self.forecaster is not None and result.covariance.size:
            hedge(self.equations, self.forecaster, past.time, plan, disturbances, result.covariance)

    def standard_deviation(self, past: Past, plan: Array, disturbances: Array) -> Array | None:
        return self.equations.errors[:, : plan.shape[1]] if plan.shape[1] <= self.purpose.horizon else None

    def export(self) -> NamedArrays:
        return dict(zip(_STORED, map(np.asarray, self.equations.regressors), strict=True)) | self._learned()

    def restore(self, arrays: NamedArrays) -> None:
        fields: list[Any] = [arrays[name].copy() if arrays[name].ndim else arrays[name].item() for name in _STORED]
        regressors = Regressors(*fields)
        regressors.check(self.devices, self.signals)
        self._adopt(regressors)
        for name, array in self._learned().items():
            array[...] = arrays[name].reshape(array.shape)
        if "offset" in arrays:  # format 1 kept what closed loop had taught it apart from the constant
            self.equations.weights[..., 0] += np.tile(arrays["offset"][:, 0], self.purpose.horizon)

    def _describe(self, choices: list[Choice], gates: list[Gate]) -> dict[str, Any]:
        """What tuning chose, by output. The factors are those on the ridge."""
        names = {"lags": "lag_order", "ridge": "ridge", "focused": "focused"}
        names |= {"product_factor": "products", "clock_factor": "clock"} if self.bilinear else {}
        chosen = {name: [getattr(each, field) for each in choices] for name, field in names.items()}
        return chosen | ({"thresholds": len(gates)} if hasattr(self.settings, "thresholds") else {})

    def _learned(self) -> NamedArrays:
        return {"weights": self.equations.weights, "errors": self.equations.errors}

    def _long_enough(self, past: Past) -> Past:
        if past.outputs.shape[1] < self.history:  # compiled code checks no index
            raise InputError(f"This model needs {self.history} rows of the past, not {past.outputs.shape[1]}.")
        return past

    def _lag_orders(self, log: Log) -> tuple[int, ...]:
        """The lag counts to try: those that leave most of the log's windows, and many more windows than lags."""
        horizon, pinned = self.purpose.horizon, self.settings.lags
        windows = len(log.origins(pinned if pinned and pinned > 1 else 0, horizon))
        if windows < (needed := LEAST_WINDOWS + 8 * horizon * (len(log.segments) == 1)):
            rows = needed + horizon + (pinned or 0)
            raise InputError(
                f"ARX needs {needed} windows without a gap at this horizon, as in {rows} rows. "
                f"It was given {len(log)} rows, which have {windows}."
            )
        least = max(0.6 * windows, needed)
        usable = [lags for lags in LAG_ORDERS[1:] if len(log.origins(lags, horizon)) >= max(least, 10 * lags)]
        return (pinned,) if pinned else (1, *usable)

    def _plain_regressors(self, log: Log, lag_order: int) -> Regressors:
        purpose, span = self.purpose, log.time[-1] - log.time[0]
        channels = _independent(log.disturbances.reshape(log.devices * len(log), -1))
        return Regressors(
            lag_order=lag_order,
            sighted=purpose.horizon
            if purpose.forecast or self.forecaster or self.bilinear
            else int(not purpose.delayed),
            products=self.bilinear,
            clock=bool(self.bilinear and log.signals.calendar and span >= 3 * DAY and log.signals.step_seconds < DAY),
            channels=channels,
            input_centre=dense(log.inputs.mean(axis=1, keepdims=True)),
            disturbance_centre=dense(log.disturbances.mean(axis=1, keepdims=True)[..., channels]),
            gate_channel=np.empty((log.devices, 1, 0), np.int64),
            gate_threshold=np.empty((log.devices, 1, 0)),
        )

    def _gates(self, regressors: Regressors, past: Past, future: Future, parts: tuple[Indices, Indices]) -> list[Gate]:
        return []

    def _adopt(self, regressors: Regressors) -> None:
        """Make room for all that is learned on these regressors."""
        purpose, outputs, self.history = self.purpose, len(self.signals.outputs), regressors.lag_order + 1
        width = 1 + len(regressors.columns(outputs, purpose.horizon).kind)
        weights = np.zeros((self.devices, purpose.horizon * outputs, width))
        self.equations = Equations(regressors, weights, np.zeros((self.devices, purpose.horizon, outputs)))
        self.adaptation = self.settings.adaptation
        self.has_modes = self.bilinear and purpose.delayed and self.forecaster is not None


class BilinearArx(Arx):
    """ARX with the coming disturbances, their products with the inputs, and the clock."""

    bilinear, complexity = True, 3


class RegimeArx(BilinearArx):
    """Bilinear ARX in which thresholds on the disturbances switch the inputs' effect."""

    class Settings(Arx.Settings):
        thresholds: int = Field(4, ge=0, le=16)
        """At most this many. Held-out data decide how many are kept."""

    complexity = 4

    def _gates(self, regressors: Regressors, past: Past, future: Future, parts: tuple[Indices, Indices]) -> list[Gate]:
        return find_gates(regressors, past, future, parts, self.settings.thresholds)


def _independent(columns: Array) -> Indices:
    """The columns that are not constant, nor a linear function of earlier ones."""
    design = Standard.of(columns).scores(columns)
    remainder, kept = design.T @ design / len(design), []
    for i in range(len(remainder)):
        if remainder[i, i] > 1e-8:
            kept.append(i)
            remainder -= np.outer(remainder[i], remainder[i]) / remainder[i, i]
    return np.array(kept, np.int64)
