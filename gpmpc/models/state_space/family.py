"""What `state_space`, `neural` and `grey_box` share, which is all but how they come by their weights."""

from abc import abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from gpmpc._jit.arrays import Array, Indices, NamedArrays, dense
from gpmpc._jit.threads import over_devices
from gpmpc.errors import InputError
from gpmpc.logs.holdout import thin
from gpmpc.logs.log import Log, Past
from gpmpc.models.deviation import errors_at, over_steps
from gpmpc.models.state_space.assembly import assemble
from gpmpc.models.state_space.curves import STEPS
from gpmpc.models.state_space.equations import Ensemble, Weights
from gpmpc.models.state_space.filtering import Filter, carried_size, track
from gpmpc.models.state_space.record import SHORTEST_PIECE, Record, Timing
from gpmpc.models.state_space.rollout import Rollout, simulate, stage_states
from gpmpc.models.stateful import Estimate, FilteredModel
from gpmpc.problem.dynamics import Linearisation

LEAST_STEPS = 30
CALIBRATION_ROWS = 3000
CALIBRATION_ORIGINS = 1000
SETTLING_ROWS = 10
WHOLE_ROWS, LEAD_ROWS = 10_000, 500  # further into a stretch than the first, a filter starts the second before


class Family(FilteredModel):
    """An average of state-space models, each with a filter that also estimates unmeasured loads."""

    estimates_loads, adaptation = True, 0.0  # the loads leave no offset to correct
    ensemble: Ensemble
    errors: Array
    """Root mean squares (devices, steps, outputs) over the horizon, on the training log."""
    _last_filtered: tuple[Ensemble | None, Sequence[Array], Array] = None, (), np.empty(0)

    def timing(self, log: Log) -> Timing:
        """Called once in a fit, before `learn`."""
        return Timing((0,) * len(log.signals.inputs))

    @abstractmethod
    def learn(self, record: Record, device: int) -> tuple[Record, list[Weights]]:
        """A device's record, with any curves that its inputs were found to have, and its members."""

    @property
    def history(self) -> int:  # type: ignore[override]
        return 1 + int(self.ensemble.delays.max(initial=0))

    @property
    def affine(self) -> bool:  # type: ignore[override]
        return not (self.ensemble.weights.hidden.size or self.ensemble.weights.output_hidden.size)

    @property
    def states(self) -> int:  # type: ignore[override]
        return carried_size(self.ensemble)

    @property
    def stage_states(self) -> tuple[int, int]:  # type: ignore[override]
        return stage_states(self.ensemble)

    def identify(self, log: Log) -> None:
        if (steps := len(log.origins(0, SHORTEST_PIECE - 1))) < LEAST_STEPS:
            needed = LEAST_STEPS + SHORTEST_PIECE - 1
            raise InputError(
                f"A state-space model needs {needed} rows without a gap; the log has {steps} usable steps."
            )
        timing = self.timing(log)
        learned = [self.learn(Record.of(log, device, timing), device) for device in range(log.devices)]
        self.ensemble = assemble(*zip(*learned, strict=True))
        self.errors = np.array([self._errors(log, device) for device in range(log.devices)])

    def pasts(self, log: Log, device: int, origins: Indices) -> Estimate:  # type: ignore[override]
        means = self._whole(log, device) if len(log) <= WHOLE_ROWS else self._filtered(log, device, np.unique(origins))
        return Estimate(*super().pasts(log, device, origins), means[origins])

    def _whole(self, log: Log, device: int) -> Array:
        """The means at every row. The last log's are kept, since judging a model asks for them several times."""
        key = [log.time, log.outputs[device], log.inputs[device], log.disturbances[device], np.array(device)]
        ensemble, known, means = self._last_filtered
        if ensemble is not self.ensemble or not all(map(np.array_equal, key, known)):
            means = self._filtered(log, device, np.arange(len(log)))
            self._last_filtered = self.ensemble, [each.copy() for each in key], means
        return means

    def _filtered(self, log: Log, device: int, wanted: Indices) -> Array:
        means = np.empty((len(log), self._means))
        first = log.segments[np.searchsorted(log.segments[:, 0], wanted, side="right") - 1, 0]
        starts = np.where(wanted - first < WHOLE_ROWS, first, wanted - LEAD_ROWS)
        apart = np.flatnonzero(starts[1:] > wanted[:-1]) + 1  # origins whose leads overlap share one run of the filter
        for own_starts, own in zip(np.split(starts, apart), np.split(wanted, apart), strict=True):
            if len(own):
                rows = slice(own_starts[0], own[-1] + 1)
                self._track(log, device, rows, means[rows])
        return means

    def last_state(self, log: Log, device: int) -> Array:
        first, end = log.segments[-1]
        return self._track(log, device, slice(first, end), np.empty((end - first, 0)))

    def predict(self, device: int, past: Past, inputs: Array, disturbances: Array) -> Array:
        return self._simulate(device, past, inputs, disturbances)[0]

    def advanced(self, device: int, past: Estimate, inputs: Array, disturbances: Array) -> Array:
        return self._simulate(device, past, inputs[:, None], disturbances[:, None])[1]

    def linearise(self, past: Past, plan: Array, disturbances: Array, result: Linearisation) -> None:
        self.rollout_call(self._estimate(past, list(range(len(plan)))), dense(plan), dense(disturbances), result)()

    def standard_deviation(self, past: Past, plan: Array, disturbances: Array) -> Array:
        return over_steps(self.errors, plan.shape[1])

    def filter_call(self, past: Estimate, before: Array, readings: Array) -> Callable[[], object]:
        return Filter(self.ensemble, float(self.signals.step_seconds), past, before, readings).update

    def rollout_call(
        self, past: Past | Estimate, plan: Array, disturbances: Array, result: Linearisation
    ) -> Callable[[], object]:
        assert isinstance(past, Estimate)
        rollout = Rollout(self.ensemble, float(self.signals.step_seconds), past, plan, disturbances, result)
        return over_devices(rollout.linearise, len(plan))

    def export(self) -> NamedArrays:
        arrays = self.ensemble._asdict() | self.ensemble.weights._asdict() | {"errors": self.errors}
        return {name: array for name, array in arrays.items() if name != "weights"}

    def restore(self, arrays: NamedArrays) -> None:
        weights = Weights(*(dense(arrays[name]) for name in Weights._fields))
        others = [dense(arrays[name]) for name in Ensemble._fields[1:-1]]
        self.ensemble = model = Ensemble._make([weights, *others, np.array(arrays["delays"], np.int64)])
        self.errors, signals = arrays["errors"], self.signals
        p, m, v, modes = len(signals.outputs), len(signals.inputs), model.exogenous_scale.shape[2], len(model.switching)
        (_, members, n, _), h, g = weights.gain.shape, weights.hidden.shape[2], weights.output_hidden.shape[2]
        own: list[tuple[int, ...]] = [(n, n + v + 1 + h), (h, n + v + 1), (p, n + 1 + g), (g, n + 1), (n, p)]
        own += [(n, m), (n, p + 1), (n, n), (2, n + m + p, n + m + p), (p, p), (modes, m + p)]
        shapes: list[tuple[int, ...]] = [(self.devices, members, *shape) for shape in own] + [(modes, modes)]
        shapes += [
            (self.devices, *shape) for shape in ((3, p), (3, v), (m, 2 + STEPS), (m,), (self.purpose.horizon, p))
        ]
        harmonics, odd = divmod(v - m - len(signals.disturbances), 2)
        sound = min(members, modes - 1, n) > 0 and harmonics >= 0 and not odd and (model.delays >= 0).all()
        if not sound or [array.shape for array in (*weights, *model[1:], self.errors)] != shapes:
            raise ValueError("its arrays do not fit its signals")

    @property
    def _means(self) -> int:
        """How many of the numbers that are carried a prediction reads."""
        return int(np.prod(self.ensemble.start_covariance.shape[1:4:2]))

    def _simulate(self, device: int, past: Past | Estimate, inputs: Array, disturbances: Array) -> tuple[Array, Array]:
        """The outputs, and the last states."""
        self.check_batch(device, Past(*past[:4]), inputs, disturbances)
        estimate, seconds = self._estimate(past, [device] * len(inputs)), float(self.signals.step_seconds)
        ahead = dense(inputs), dense(disturbances), self.purpose.horizon
        return simulate(self.ensemble, device, seconds, estimate, *ahead), estimate.state

    def _track(self, log: Log, device: int, rows: slice, means: Array) -> Array:
        widths = [len(names) for names in (self.signals.outputs, self.signals.inputs, self.signals.disturbances)]
        if (given := [signal.shape[2] for signal in (log.outputs, log.inputs, log.disturbances)]) != widths:
            raise InputError(f"The model has {widths} outputs, inputs and disturbances, but the log has {given}.")
        lagged = sum(widths[1:])
        timing = Timing(tuple(self.ensemble.delays[device]), (self.ensemble.exogenous_scale.shape[2] - lagged) // 2)
        carried, outputs = np.empty(self.states), dense(log.outputs[device, rows])
        track(self.ensemble, device, outputs, timing.exogenous(log, device, rows), carried, means)
        return carried

    def _estimate(self, past: Past | Estimate, devices: list[int]) -> Estimate:
        """A copy that compiled code can read. A window without a state is filtered from its first row."""
        if isinstance(past, Estimate):
            if len(past.state) != len(devices) or past.state.shape[1] < self._means:
                raise InputError(f"Expected a state of shape {len(devices), self._means}, but got {past.state.shape}.")
            return Estimate(*map(dense, past))
        rows, states = past.outputs.shape[1], []
        following = [np.roll(signal, -1, axis=1) for signal in past[1:3]]  # a log's row holds the step that it begins
        for b, device in enumerate(devices):
            time = past.time[b] + self.signals.step_seconds * np.arange(1 - rows, 1)
            signals = (np.broadcast_to(each[b], (self.devices, *each[b].shape)) for each in (past.outputs, *following))
            states.append(self.last_state(Log(self.signals, time, *signals), device)[: self._means])
        return Estimate(*map(dense, (*past, np.reshape(states, (-1, self._means)))))

    def _errors(self, log: Log, device: int) -> Array:
        """Under the disturbances that a controller would expect. Leads beyond a short log repeat the last."""
        horizon, end = self.purpose.horizon, log.origins(1, 0)[-1] + 1  # lone rows after that show no error
        recent = log.rows(slice(max(end - CALIBRATION_ROWS, 0), end))
        longest = int(np.diff(recent.segments).max())
        settling = min(SETTLING_ROWS + self.history, longest // 3)
        steps = min(horizon, longest // 2)
        origins = thin(recent.origins(settling, steps), CALIBRATION_ORIGINS)
        return errors_at(self, recent, device, origins, steps, False)[0][np.minimum(np.arange(horizon), steps - 1)]
