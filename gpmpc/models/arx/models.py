"""ARX, with products of inputs and disturbances, and with regimes."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat

from gpmpc import settings
from gpmpc.arrays import Array, Indices, Mask, NamedArrays
from gpmpc.dynamics import Linearisation
from gpmpc.errors import InputError
from gpmpc.logs.log import Future, Log, Past
from gpmpc.models.arx.fitting import DEPTHS, RIDGES, fit_steps
from gpmpc.models.arx.gates import Gate, find_gates, with_gates
from gpmpc.models.arx.outlook import Outlook
from gpmpc.models.arx.regressors import DAY, Regressors
from gpmpc.models.direct import DirectModel
from gpmpc.models.ridge import Standard
from gpmpc.models.tuning import hold_out

OUTLIER = 3.0  # standard deviations
LEAST_WINDOWS = 24
MOST_WINDOWS = 30_000  # a longer log is thinned evenly, which bounds time and memory


class Arx(DirectModel):
    """One ridge fit for each step of the horizon, on lagged signals and the planned inputs."""

    class Settings(settings.Settings):
        lags: int | None = Field(None, ge=1, le=DEPTHS[-1])
        """Past steps that it reads, the older ones as block means. Chosen on held-out data if null."""
        ridge: PositiveFloat | None = None
        """Penalty per sample on standardised regressors, towards persistence. Chosen on held-out data if null."""
        adaptation: float = Field(0.05, ge=0, le=1)
        """Share of each one-step error that a controller adds to the model's offset, so that no bias lasts."""

    affine, complexity = True, 1
    bilinear: ClassVar[bool] = False

    regressors: Regressors
    weights: Array  # (devices, steps · outputs, 1 + regressors), for the change from y(k)
    offset: Array  # (devices, 1, outputs), learned in closed loop
    errors: Array  # (devices, steps, outputs): standard deviation on held-out data

    def identify(self, log: Log) -> None:
        horizon, depths = self.purpose.horizon, self._depths(log)
        origins = log.origins(depths[-1] * (depths[-1] > 1), horizon)
        origins = origins[:: 1 + len(origins) // MOST_WINDOWS]
        known, held_out = (np.searchsorted(origins, part) for part in hold_out(log, origins, horizon))
        regressors = self._plain_regressors(log, depths[-1])

        def samples(device: int) -> tuple[Past, Future]:
            return log.past(device, origins, depths[-1] + 1), log.future(device, origins, horizon)

        devices = range(log.devices)
        gates = [self._gates(regressors.of_device(device), *samples(device), (known, held_out)) for device in devices]
        self._adopt(with_gates(regressors, gates))
        if self._outlook is not None:
            self._outlook.fit(
                [
                    (self._kept(past), future.disturbances[..., regressors.channels])
                    for past, future in map(samples, devices)
                ]
            )
        columns = self.regressors.columns(len(log.signals.outputs), horizon)
        ridges = (self.settings.ridge,) if self.settings.ridge else RIDGES
        self.weights = np.empty((log.devices, horizon * len(log.signals.outputs), 1 + len(columns.kind)))
        self.errors = np.empty((log.devices, horizon, len(log.signals.outputs)))
        self.offset = np.zeros((log.devices, 1, len(log.signals.outputs)))
        for device in devices:
            (past, future), own = samples(device), self.regressors.of_device(device)
            # Learning from predicted disturbances, not these true ones, would validate better and control worse.
            matrix = own.matrix(past, future.inputs, own.conditions(future.disturbances))
            changes = future.outputs - past.outputs[:, -1:]
            weights, squares = fit_steps(matrix, changes, columns, (known, held_out), depths, ridges)
            self.weights[device] = weights.reshape(-1, weights.shape[2])
            past, future = Past(*(part[held_out] for part in past)), Future(*(part[held_out] for part in future))
            informed = past.outputs[:, -1:] + (
                matrix[held_out] @ self.weights[device, :, 1:].T + self.weights[device, :, 0]
            ).reshape(future.outputs.shape)
            guessed = self.predict_horizon(device, past, future.inputs, self.purpose.visible(past, future.disturbances))
            self.errors[device] = np.sqrt(squares + np.mean((guessed - informed) ** 2, axis=0))

    def predict_horizon(self, device: int, past: Past, inputs: Array, disturbances: Array) -> Array:
        own, (batch, steps, _) = self.regressors.of_device(device), inputs.shape
        padding = np.minimum(np.arange(self.purpose.horizon), steps - 1)  # later steps have no weight on earlier ones
        expected = self._expected(np.full(batch, device), past, disturbances[:, padding])
        matrix, weights = own.matrix(past, inputs[:, padding], own.conditions(expected)), self.weights[device]
        changes = (matrix @ weights[:, 1:].T + weights[:, 0]).reshape(batch, self.purpose.horizon, -1)
        return past.outputs[:, -1:] + self.offset[device] + changes[:, :steps]

    def linearise(self, past: Past, plan: Array, disturbances: Array, result: Linearisation) -> None:
        if plan.shape[1] != self.purpose.horizon:
            return super().linearise(past, plan, disturbances, result)
        expected = self._expected(np.arange(len(plan)), past, disturbances)
        conditions = self.regressors.conditions(expected)
        if self._outlook is not None and result.spread.size:
            # A later surprise can still be answered, but one in this step cannot, so the first input hedges against it.
            outputs, variance = (
                result.outputs.shape[2],
                self._outlook.variance(past.time, expected[:, 0, self.regressors.channels]),
            )
            response, slope = self.regressors.exposure(self.weights[:, :outputs], plan[:, 0], plan.shape[1])
            exposed = np.zeros((*result.spread[:, :outputs].shape[:3], variance.shape[1]))
            exposed[:, :, : plan.shape[2]], exposed[:, :, -1] = slope, response
            result.spread[:, :outputs] = (exposed * variance[:, None, None]) @ exposed.swapaxes(2, 3)
        result.outputs[:] = self._of_all_devices(past, plan, conditions)
        result.sensitivity[:] = self.regressors.sensitivity(self.weights, conditions).reshape(result.sensitivity.shape)
        return None

    def deviation(self, past: Past, plan: Array, disturbances: Array) -> Array | None:
        return self.errors[:, : plan.shape[1]] if plan.shape[1] <= self.purpose.horizon else None

    def update(self, past: Past, usable: Mask) -> None:
        before = Past(
            past.outputs[:, :-1], past.inputs[:, :-1], past.disturbances[:, :-1], past.time - self.signals.step_seconds
        )
        expected = self._of_all_devices(
            before, past.inputs[:, -1:], self.regressors.conditions(past.disturbances[:, -1:])
        )
        # One knock that no sensor saw must not be taken for a lasting bias.
        reach = OUTLIER * self.errors[:, :1]
        error = np.minimum(np.maximum(past.outputs[:, -1:] - expected, -reach), reach)
        self.offset[usable] += self.settings.adaptation * error[usable]

    def export(self) -> NamedArrays:
        arrays = {name: np.asarray(value) for name, value in self.regressors._asdict().items()}
        if self._outlook is not None:
            arrays |= {f"outlook_{name}": getattr(self._outlook, name) for name in Outlook.LEARNED}
        return arrays | {"weights": self.weights, "offset": self.offset, "errors": self.errors}

    def restore(self, arrays: NamedArrays) -> None:
        fields: list[Any] = [arrays[name] if arrays[name].ndim else arrays[name].item() for name in Regressors._fields]
        self._adopt(Regressors(*fields))
        self.weights, self.offset, self.errors = arrays["weights"], arrays["offset"], arrays["errors"]
        if self._outlook is not None:
            for name in Outlook.LEARNED:
                setattr(self._outlook, name, arrays[f"outlook_{name}"])

    def _of_all_devices(self, past: Past, inputs: Array, conditions: Array) -> Array:
        matrix, outputs = self.regressors.matrix(past, inputs, conditions), past.outputs[:, -1:]
        weights = self.weights[:, : inputs.shape[1] * outputs.shape[2], : 1 + matrix.shape[1]]
        changes = (weights[..., 1:] @ matrix[..., None])[..., 0] + weights[..., 0]
        return outputs + self.offset + changes.reshape(len(outputs), inputs.shape[1], -1)

    def _depths(self, log: Log) -> tuple[int, ...]:
        """The lag counts to try: those that leave most of the log's windows, and many more windows than lags."""
        horizon, pinned = self.purpose.horizon, self.settings.lags
        windows = len(log.origins(pinned if pinned and pinned > 1 else 0, horizon))
        if windows < (needed := LEAST_WINDOWS + 8 * horizon * (len(log.segments) == 1)):
            rows = needed + horizon + (pinned or 0)
            raise InputError(f"ARX needs {needed} windows without a gap, as in {rows} rows; the log has {windows}.")
        usable = [
            depth for depth in DEPTHS[1:] if len(log.origins(depth, horizon)) >= max(0.6 * windows, needed, 10 * depth)
        ]
        return (pinned,) if pinned else (1, *usable)

    def _plain_regressors(self, log: Log, depth: int) -> Regressors:
        purpose, span = self.purpose, log.time[-1] - log.time[0]
        channels = _independent(log.disturbances.reshape(log.devices * len(log), -1))
        return Regressors(
            depth=depth,
            sighted=purpose.horizon if purpose.forecast or self.bilinear else int(not purpose.delayed),
            products=self.bilinear,
            clock=bool(self.bilinear and log.signals.calendar and span >= 3 * DAY and log.signals.step_seconds < DAY),
            channels=channels,
            input_centre=log.inputs.mean(axis=1, keepdims=True),
            disturbance_centre=log.disturbances.mean(axis=1, keepdims=True)[..., channels],
            gate_channel=np.empty((log.devices, 1, 0), np.int64),
            gate_threshold=np.empty((log.devices, 1, 0)),
        )

    def _gates(self, regressors: Regressors, past: Past, future: Future, parts: tuple[Indices, Indices]) -> list[Gate]:
        return []

    def _adopt(self, regressors: Regressors) -> None:
        purpose, self.regressors, self.history = self.purpose, regressors, regressors.depth + 1
        self.learns_online = self.settings.adaptation > 0
        guesses = self.bilinear and not purpose.forecast and len(regressors.channels)
        self._outlook = Outlook(self.signals, purpose.horizon, purpose.delayed, regressors.depth) if guesses else None
        self.has_modes = bool(guesses and purpose.delayed)

    def _kept(self, past: Past) -> Past:
        return past._replace(disturbances=past.disturbances[..., self.regressors.channels])

    def _expected(self, devices: Indices, past: Past, disturbances: Array) -> Array:
        if self._outlook is None:
            return disturbances
        expected, channels = disturbances.copy(), self.regressors.channels
        expected[..., channels] = self._outlook(devices, self._kept(past), disturbances[..., channels])
        return expected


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
    design = Standard.of(columns).design(columns)[:, 1:]
    remainder, kept = design.T @ design / len(design), []
    for i in range(len(remainder)):
        if remainder[i, i] > 1e-8:
            kept.append(i)
            remainder -= np.outer(remainder[i], remainder[i]) / remainder[i, i]
    return np.array(kept, np.int64)
