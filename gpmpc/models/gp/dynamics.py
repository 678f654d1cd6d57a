"""A device's dynamics as one Gaussian process for each output."""

from typing import Literal

import numpy as np
from pydantic import Field, PositiveInt

from gpmpc.arrays import Array, Indices, Mask, NamedArrays, dense
from gpmpc.errors import InputError, suggest
from gpmpc.logs.log import Log, Past
from gpmpc.models.base import OneStepModel
from gpmpc.models.gp.equations import GaussianDynamics, propagate
from gpmpc.models.gp.learning import Learning
from gpmpc.models.gp.likelihood import Search
from gpmpc.models.gp.priors import Prior, linear_prior, state_prior, zero_prior
from gpmpc.models.gp.stack import Stack
from gpmpc.models.gp.structure import DEPTHS, choose_lags, lags_of, samples, trusted_inputs
from gpmpc.models.gp.window import Admission
from gpmpc.threads import over_devices

SEARCH = Search(shortest=0.5, tolerance=1e-4, evaluations=60)
# Closed-loop inputs follow the state, so a free refit may credit an input's effect to another signal.
REFIT = SEARCH._replace(leash=1.25)
SURPRISING = Admission(uncertainty=0.0, surprise=2.0, bias=0.4, smoothing=0.1, purge=2, patience=5)
_LEAST_SAMPLES = 5


class GaussianProcessModel(OneStepModel):
    """A Gaussian process for each output's next value, rolled out along its mean."""

    class Settings(Learning):
        prior: Literal["zero", "state", "linear"] | None = None
        """The mean far from the data. Null is `state`, the present value; with lags or online, a fitted `linear`."""
        lags: int | None = Field(None, ge=1, le=48)
        """Latest values of each signal that the GP sees: 1 if the state is measured. Null chooses on held-out data."""
        integrate: dict[str, str] = Field(default_factory=dict)
        """Outputs that are not learned, each with the output of which it is the integral over seconds."""
        feedback_period: PositiveInt = 1
        """Steps between two samples that a device offers for online learning."""
        bound_inputs: bool = True
        """Keep planned inputs within the data, and where their learned effect keeps its sign."""

    stack: Stack
    """GP `device · outputs + i` predicts output `i`."""
    state_range: Array
    """Least and greatest outputs (2, devices, outputs) in the training log."""

    def identify(self, log: Log) -> None:
        settings, outputs, inputs = self.settings, len(log.signals.outputs), len(log.signals.inputs)
        learned = np.flatnonzero(self._integrand() < 0).tolist()
        depth, ridge = choose_lags(log, self.purpose, (settings.lags,) if settings.lags else DEPTHS)
        lags, rows = lags_of(depth), log.origins(depth - 1, 1)
        if len(rows) < _LEAST_SAMPLES:
            raise InputError(
                f"The GP needs {_LEAST_SAMPLES + depth} rows in a row, or {_LEAST_SAMPLES} whole steps; "
                f"the log has {len(rows)} such steps."
            )
        states = len(lags.sources(log.signals))
        stack = settings.empty_stack(log.devices * outputs, states + inputs + len(log.signals.disturbances), len(rows))
        self._echo, trusted = np.zeros(log.devices * outputs), np.empty((2, log.devices, inputs))
        for device in range(log.devices):
            x, y = samples(log, device, lags, rows)
            for i in learned:
                gp, prior = device * outputs + i, self._prior(x, y[:, i], i, depth, ridge)
                start = stack.hyperparameters(i) if device else None  # devices are alike, so this saves most steps
                stack.fit(gp, x, y[:, i], prior, settings.points, SEARCH, start, settings.summarises)
                self._echo[gp] = _echo(y[-2000:, i] - stack.mean(gp, x[-2000:]), rows[-2000:])
            gps = [device * outputs + i for i in learned]
            trusted[:, device] = trusted_inputs(stack.posterior, gps, x, range(states, states + inputs))
        settings.start(stack)
        self.state_range = np.stack([log.outputs.min(axis=1), log.outputs.max(axis=1)])
        self._adopt(stack, depth, trusted, steps=0)

    def deviation(self, past: Past, plan: Array, disturbances: Array) -> Array:
        """Of the measured outputs. The batch is the devices."""
        self.stack.hold_factors()
        result = np.empty((*plan.shape[:2], len(self.signals.outputs)))
        given = self.state(past, disturbances), dense(plan), dense(disturbances)
        over_devices(propagate, len(plan), self.dynamics, self.stack.window, self._echo, *given, result)
        return result

    def update(self, past: Past, usable: Mask) -> None:
        settings = self.settings
        self._steps += 1
        if not self.learns_online or self._steps % settings.feedback_period:
            return
        before = Past(*(dense(signal[:, :-1]) for signal in past[:3]), past.time)  # type: ignore[call-arg]
        points = np.hstack([self.lags.vectors(before), past.inputs[:, -1], past.disturbances[:, -1]])
        targets = np.where(usable[:, None] & (self.dynamics.integrand < 0), past.outputs[:, -1], np.nan)
        self.stack.learn(self._admission, points, targets)
        if settings.refit_period:
            self.stack.refit(settings.refit_period, REFIT)

    def export(self) -> NamedArrays:
        ranges = {"trusted": self._trusted, "state_range": self.state_range, "echo": self._echo}
        return self.stack.export() | ranges | {"depth": np.array(self.lags.outputs), "steps": np.array(self._steps)}

    def restore(self, arrays: NamedArrays) -> None:
        stack, depth, signals = Stack.restored(arrays), int(arrays["depth"]), self.signals
        width = len(signals.outputs + signals.inputs + signals.disturbances)
        if stack.spread.shape != (self.devices * len(signals.outputs), depth * width):
            raise ValueError("the GPs do not fit the signals")
        self.state_range, self._echo = arrays["state_range"], dense(arrays["echo"], stack.spread.shape[:1])
        self._adopt(stack, depth, dense(arrays["trusted"], (2, *self.input_scale.shape)), int(arrays["steps"]))

    def _adopt(self, stack: Stack, depth: int, trusted: Array, steps: int) -> None:
        self.stack, self.lags, self._trusted, self._steps = stack, lags_of(depth), trusted, steps
        self.input_range = trusted if self.settings.bound_inputs else None
        self.learns_online, self._admission = self.settings.online != "off", self.settings.admission(SURPRISING)
        sources, half_step = self.lags.sources(self.signals), self.signals.step_seconds / 2
        self.dynamics = GaussianDynamics(stack.posterior, sources, self._integrand(), half_step)

    def _prior(self, x: Array, y: Array, output: int, depth: int, ridge: float) -> Prior:
        kind = self.settings.prior or ("state" if depth == 1 and self.settings.online == "off" else "linear")
        if kind == "linear":
            return linear_prior(x, y, ridge, output)
        return state_prior(x, output) if kind == "state" else zero_prior(x)

    def _integrand(self) -> Indices:
        names, integrate = self.signals.outputs, self.settings.integrate
        for name in (*integrate, *integrate.values()):
            if name not in names:
                raise InputError(f"integrate: there is no output '{name}'. {suggest(name, names)}")
        if unlearned := set(integrate) & set(integrate.values()):
            raise InputError(f"integrate: '{min(unlearned)}' is integrated, so it must be learned, not an integral.")
        return np.array([names.index(integrate[name]) if name in integrate else -1 for name in names], np.int64)


def _echo(errors: Array, rows: Indices) -> float:
    """θ of the moving average `e(k) = n(k) + θ n(k−1)` that has the errors' correlation from step to step."""
    power = errors @ errors
    if power == 0:
        return 0.0
    correlation = np.clip((errors[1:] * errors[:-1])[np.diff(rows) == 1].sum() / power, -0.5, 0.5)
    return float(2 * correlation / (1 + np.sqrt(1 - 4 * correlation**2)))
