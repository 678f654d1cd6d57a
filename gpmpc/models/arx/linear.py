"""The linear ARX model, and the fitting that its family shares."""

from itertools import product

import numpy as np

from gpmpc.arrays import Array, Indices, NamedArrays
from gpmpc.errors import InputError
from gpmpc.logs.log import Log, Past
from gpmpc.models.direct import DirectModel
from gpmpc.models.ridge import Standard, solve_ridge
from gpmpc.models.tuning import hold_out

LAGS, RIDGES = (1, 3, 8), (1e-8, 1e-5, 1e-3, 1e-1)
LEAST_WINDOWS, MOST_WINDOWS, MOST_SCORED = 16, 50_000, 400


def _thin(origins: Indices, most: int) -> Indices:
    return origins if len(origins) <= most else np.sort(np.random.default_rng(0).choice(origins, most, replace=False))


def _flat(signal: Array) -> Array:
    return signal.reshape(len(signal), -1)


def _regress(columns: Array, targets: Array, ridges: tuple[float, ...]) -> list[Array]:
    """For each ridge, weights (1 + columns, targets)."""
    standard = Standard.of(columns)
    design = standard.design(columns)
    gram, moment = design.T @ design, targets.T @ design
    return [np.ascontiguousarray(standard.in_units(solve_ridge(gram, moment, ridge)).T) for ridge in ridges]


class Arx(DirectModel):
    """Linear ARX, with lags and ridge chosen on held-out data."""

    affine = True

    def products(self, device: int, outputs: Array, inputs: Array, disturbances: Array) -> list[Array]:
        """Further regressors (batch, ·) from the values of one step."""
        return []

    def identify(self, log: Log) -> None:
        horizon = self.purpose.horizon
        windows = len(log.origins(0, horizon))
        if windows < LEAST_WINDOWS or not len(hold_out(log, log.origins(0, horizon), horizon)[0]):
            raise InputError(f"An ARX model needs {LEAST_WINDOWS + 2 * horizon} rows in a row, but has {len(log)}.")
        lags = [n for n in LAGS if n == 1 or len(log.origins(n, horizon)) >= max(windows / 2, 40 * n)]
        self.mean_inputs = log.inputs.mean(axis=1)
        both = np.concatenate([log.outputs, log.disturbances], axis=2)
        self.levels = np.quantile(both, np.linspace(0, 1, 7), axis=1).transpose(1, 0, 2).copy()
        known, held = hold_out(log, log.origins(lags[-1] * (len(lags) > 1), horizon), horizon)
        known, held = _thin(known, MOST_WINDOWS), _thin(held, MOST_SCORED)
        errors = []
        for self.history in lags:
            fits = [self._dynamics(log, device, known, RIDGES) for device in range(log.devices)]
            self._fit_outlook(log, known)
            for index in range(len(RIDGES)):
                self.weights = np.stack([fit[index] for fit in fits])
                errors.append(self._held_out_error(log, held))
        best = int(np.argmin([np.log(error[error > 0]).sum() for error in errors]))
        self.history, ridge = list(product(lags, RIDGES))[best]
        self.errors = errors[best]
        before = self.history * (self.history > 1)
        origins = _thin(log.origins(before, 1), MOST_WINDOWS)
        self.weights = np.stack([self._dynamics(log, device, origins, (ridge,))[0] for device in range(log.devices)])
        self._fit_outlook(log, _thin(log.origins(before, horizon), MOST_WINDOWS))

    def _held_out_error(self, log: Log, origins: Indices) -> Array:
        errors = []
        for device in range(log.devices):
            past, future = log.past(device, origins, self.history), log.future(device, origins, self.purpose.horizon)
            missed = self.predict_horizon(device, past, future.inputs, future.disturbances) - future.outputs
            errors.append(np.sqrt(np.mean(missed**2, axis=0)))
        return np.stack(errors)

    def _clock(self, time: Array) -> Array:
        angles = 2 * np.pi / 86400 * (time % 86400)[:, None] * np.arange(1, 4 if self.signals.calendar else 1)
        return np.concatenate([np.sin(angles), np.cos(angles)], axis=1)

    def _regressors(self, device: int, outputs: Array, inputs: Array, disturbances: Array, clock: Array) -> Array:
        """From windows that end with y(k), u(k) and d(k)."""
        products = self.products(device, outputs[:, -1], inputs[:, -1], disturbances[:, -1])
        return np.concatenate([_flat(outputs), _flat(inputs), _flat(disturbances), clock, *products], axis=1)

    def _dynamics(self, log: Log, device: int, origins: Indices, ridges: tuple[float, ...]) -> list[Array]:
        """The target is the change of the outputs, so a ridge shrinks towards persistence."""
        rows = origins[:, None] + np.arange(1 - self.history, 1)
        outputs, inputs, met = (signal[device][rows] for signal in (log.outputs, log.inputs, log.disturbances))
        columns = self._regressors(device, outputs, inputs, met, self._clock(log.time[origins]))
        return _regress(columns, log.outputs[device][origins + 1] - outputs[:, -1], ridges)

    def _evidence(self, device: int, past: Past, disturbances: Array) -> Array:
        """What coming disturbances are predicted from: the measured ones, the clock, and their products."""
        latest = past.disturbances[:, -1] if self.purpose.delayed else disturbances[:, 0]
        clock = self._clock(past.time)
        latest = latest - self.levels[device, 3, len(self.signals.outputs) :]  # so that offsets of units do not matter
        older = _flat(past.disturbances[:, -self.history :])
        return np.concatenate([latest, older, clock, _flat(latest[:, :, None] * clock[:, None])], axis=1)

    def _fit_outlook(self, log: Log, origins: Indices) -> None:
        self.outlook = np.zeros((log.devices, 0, 0))
        if self.signals.disturbances and not self.purpose.forecast:
            fits = []
            for device in range(log.devices):
                coming = log.future(device, origins, self.purpose.horizon).disturbances
                evidence = self._evidence(device, log.past(device, origins, self.history), coming)
                fits += _regress(evidence, _flat(coming), (1e-5,))
            self.outlook = np.stack(fits)

    def _expected(self, device: int, past: Past, disturbances: Array) -> Array:
        if not self.outlook.size:
            return disturbances
        flat = self.outlook[device, 0] + self._evidence(device, past, disturbances) @ self.outlook[device, 1:]
        expected: Array = flat.reshape(len(flat), self.purpose.horizon, -1)[:, : disturbances.shape[1]]
        if not self.purpose.delayed:
            expected[:, 0] = disturbances[:, 0]
        return expected

    def predict_horizon(self, device: int, past: Past, inputs: Array, disturbances: Array) -> Array:
        lags, weights = self.history, self.weights[device]
        applied = np.concatenate([past.inputs[:, -lags:], inputs], axis=1)[:, 1:]
        met = np.concatenate([past.disturbances[:, -lags:], self._expected(device, past, disturbances)], axis=1)[:, 1:]
        outputs = np.empty((len(inputs), lags + inputs.shape[1], past.outputs.shape[2]))
        outputs[:, :lags] = past.outputs[:, -lags:]
        for step in range(inputs.shape[1]):
            rows, clock = slice(step, step + lags), self._clock(past.time + step * self.signals.step_seconds)
            columns = self._regressors(device, outputs[:, rows], applied[:, rows], met[:, rows], clock)
            outputs[:, step + lags] = outputs[:, step + lags - 1] + weights[0] + columns @ weights[1:]
        return outputs[:, lags:]

    def deviation(self, past: Past, plan: Array, disturbances: Array) -> Array:
        return self.errors[:, : plan.shape[1]]

    def export(self) -> NamedArrays:
        names = ("history", "weights", "outlook", "levels", "mean_inputs", "errors")
        return {name: np.asarray(getattr(self, name)) for name in names}

    def restore(self, arrays: NamedArrays) -> None:
        self.history = int(arrays["history"])
        self.weights, self.outlook = arrays["weights"], arrays["outlook"]
        self.levels, self.mean_inputs, self.errors = arrays["levels"], arrays["mean_inputs"], arrays["errors"]
