"""The base of a user's plant, in plain NumPy."""

from abc import abstractmethod
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from pydantic import NonNegativeFloat, PositiveInt

from gpmpc import settings
from gpmpc.arrays import Array, dense
from gpmpc.errors import InputError
from gpmpc.goal import Goal
from gpmpc.logs.log import Log
from gpmpc.plants.base import Episode, Plant, Rule, Scenario
from gpmpc.plants.default_rule import default_rule

LOOKAHEAD = 200  # rows past the end of the closed-loop run, for its last horizons
WARM_UP_ROWS = 100
WEEK = 7 * 86400.0
FIRST_MONDAY = 4 * 86400.0


class SimplePlant(Plant):
    """One device, given by `signals`, `start`, `equations`, `goal` and, if it has any, `disturbances`.

    Its logs come from its rule with random steps added. The rule is by default a proportional one, tuned on the
    equations.
    """

    class Settings(settings.Settings):
        training_steps: PositiveInt = 1500
        """Rows of the training log."""
        validation_steps: PositiveInt = 500
        """Rows of the validation log."""
        steps: PositiveInt = 200
        """Length of the closed-loop run."""
        sensor_noise: NonNegativeFloat = 0.0
        """Standard deviation, in the outputs' units."""
        dither: NonNegativeFloat = 0.5
        """Largest random step that is added to an input in the logs, as a share of its range."""
        dither_steps: PositiveInt = 4
        """Mean number of steps for which a random step is held."""

    dynamics = None
    start: ArrayLike
    """The state that every run starts from. The outputs are its first entries."""

    @abstractmethod
    def equations(self, state: Array, inputs: Array, disturbances: Array) -> ArrayLike:
        """The state one step later. All three are vectors."""

    @abstractmethod
    def goal(self, time: Array) -> Goal:
        """Bounds and costs for the steps that begin at `time`, in seconds from a midnight."""

    def disturbances(self, time: Array, random: np.random.Generator) -> ArrayLike:
        """One sequence over `time` for each disturbance. Draw from `random` alone, so that runs repeat."""
        return []

    def advance(self, state: Array, inputs: Array, drivers: Array) -> Array:
        following = np.array([self.equations(*row) for row in zip(state.copy(), inputs, drivers, strict=True)], float)
        if following.size != state.size:
            raise InputError(f"{self._name}.equations gave {following[0].size} states, not {state.shape[1]}.")
        return following.reshape(state.shape)

    @cached_property
    def rule(self) -> Rule:  # type: ignore[override]
        episode = self._episode("rule", 0, LOOKAHEAD)
        return default_rule(self, episode, *self.goal(episode.time).build(self.signals))

    def check(self, horizon: int) -> None:
        for needed in ("signals", "start"):
            if not hasattr(self, needed):
                raise InputError(f"{self._name} must define {needed}.")
        if horizon > LOOKAHEAD:
            raise InputError(
                f"{self._name} looks at most {LOOKAHEAD} steps ahead, so a horizon of {horizon} is too long."
            )
        self.rule  # noqa: B018 (building it tries the equations, the disturbances and the goal)

    def training_log(self) -> Log:
        return self._excite("training", 0, self.settings.training_steps)

    def validation_logs(self) -> dict[str, Log]:
        return {"test": self._excite("test", 1, self.settings.validation_steps)}

    def scenario(self) -> Scenario:
        rows = self.settings.steps + LOOKAHEAD
        whole = self._episode("closed loop", 2, WARM_UP_ROWS + rows)
        warm_up, state = self._follow_rule(_rows(whole, slice(WARM_UP_ROWS)), np.zeros((WARM_UP_ROWS, 1)))
        episode = _rows(whole, slice(WARM_UP_ROWS, None))._replace(state=state)
        task, discomfort = self.goal(episode.time).build(self.signals)
        return Scenario(self.settings.steps, episode, task, discomfort, np.zeros(rows), warm_up)

    @property
    def _name(self) -> str:
        return type(self).__name__

    def _episode(self, name: str, period: int, rows: int) -> Episode:
        """Each `period` begins on a Monday of its own, so that no two share their time."""
        step_seconds = self.signals.step_seconds
        weeks = np.ceil(step_seconds * max(self.settings.training_steps, self.settings.validation_steps) / WEEK)
        first = FIRST_MONDAY + period * weeks * WEEK if self.signals.calendar else 0.0
        time = first + step_seconds * np.arange(rows)
        drivers = np.array(self.disturbances(time, self.random(f"{name} disturbances")), float, ndmin=2)
        expected = (len(self.signals.disturbances), rows)
        if (drivers.shape != expected and (drivers.size or expected[0])) or not np.isfinite(drivers).all():
            raise InputError(
                f"{self._name}.disturbances must give finite numbers of shape {expected}, not {drivers.shape}."
            )
        start = np.array(self.start, float, ndmin=1)
        if start.ndim > 1 or len(start) < len(self.signals.outputs):
            raise InputError(f"{self._name}.start must be a vector that begins with the outputs.")
        return self.episode(name, time, start, drivers.reshape(expected).T, self.settings.sensor_noise)

    def _excite(self, name: str, period: int, rows: int) -> Log:
        random, shape = self.random(f"{name} dither"), (rows, len(self.signals.inputs))
        draws = np.cumsum(random.random(shape) < 1 / self.settings.dither_steps, axis=0) % rows
        dither = self.settings.dither * np.take_along_axis(random.uniform(-1, 1, shape), draws, axis=0)
        return self._follow_rule(self._episode(name, period, rows), dither)[0]

    def _follow_rule(self, episode: Episode, dither: Array) -> tuple[Log, Array]:
        task = self.goal(episode.time).build(self.signals)[0]
        shape = (len(episode.time), len(self.signals.inputs))
        rows = np.minimum(np.arange(shape[0]), task.price.shape[1] - 1)
        lower, upper = task.input_lower[0, rows], task.input_upper[0, rows]

        def policy(step: int, outputs: Array) -> Array:
            wanted = np.clip(self.rule(outputs), lower[step], upper[step])
            return np.clip(wanted + dither[step] * (upper[step] - lower[step]), lower[step], upper[step])

        log, state = self.record(episode, policy)
        if not np.isfinite(log.outputs).all():
            raise InputError(f"{self._name} ran away under its rule. Give it a rule that holds it, or less dither.")
        return log, state


def _rows(episode: Episode, which: slice) -> Episode:
    return Episode(episode.time[which], episode.state, *(dense(array[:, which]) for array in episode[2:]))
