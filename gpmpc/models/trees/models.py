"""The switching affine model and the two Markov jump models. Equation numbers are the paper's."""

from abc import abstractmethod
from itertools import accumulate
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from gpmpc import settings
from gpmpc._jit.arrays import Array, Indices, NamedArrays
from gpmpc.errors import InputError, require_known
from gpmpc.logs.log import Log, Past
from gpmpc.models.direct import DirectModel
from gpmpc.models.trees import flat
from gpmpc.models.trees.choice import Choice, choose
from gpmpc.models.trees.flat import Forest, Tree, join_modes, join_trees
from gpmpc.models.trees.forms import LeafModels, StateSpace, chain_matrix, state_space
from gpmpc.models.trees.growing import count_pairs
from gpmpc.models.trees.samples import CLOCK_FEATURES, Partition, Samples, known_features, row_shares
from gpmpc.problem.dynamics import Linearisation


class Stage(NamedTuple):
    """What predicts one output at one step."""

    gate: Tree  # the tree that is looked up at run time
    weights: Array  # (modes, width): the leaf models of T_j
    counts: Indices  # (sources, modes): the samples that jump to each mode


class TreeModel(DirectModel):
    """Affine models in the leaves of a tree for each output and step, mixed by the leaf that is measured."""

    class Settings(settings.Settings):
        leaf_size: int | None = Field(None, ge=5)
        """Fewest samples in a leaf; a log with fewer gets a single one. None = tuned."""
        ridge: float | None = Field(None, ge=0)
        """Penalty per sample on a leaf's standardised weights; 0 is plain least squares. None = tuned."""
        disturbance_lags: int | None = Field(None, ge=0, le=48)
        """Disturbances before the latest measured one that the trees may split on. None = tuned."""
        output_lags: int = Field(6, ge=0, le=48)
        """Outputs before y(k) in the state. A log of short episodes gets fewer."""
        signs: dict[str, Literal[-1, 1]] = Field(default_factory=dict)
        """Inputs that can only raise (1) or only lower (-1) the outputs, by name. Every leaf keeps to that."""
        clock: bool = False
        """Whether the trees may also split on the time of day and the weekday."""

    affine = True
    choice: Choice
    """The settings in use, tuned or given."""

    @abstractmethod
    def _grow(self, samples: Samples, output: int) -> list[Stage]:
        """One output's stages, by step."""

    def _mixtures(self, stages: list[Stage]) -> list[Array]:
        return [row_shares(stage.counts) for stage in stages]

    def identify(self, log: Log) -> None:
        purpose = self.purpose
        require_known(self.settings.signs, log.signals.inputs, "signs: there is no input")
        if self.settings.clock and not log.signals.calendar:
            raise InputError("clock: the log has no dates, so there is no time of day to split on.")
        stages: dict[tuple[int, int], list[Stage]] = {}
        self.choice = choose(log, self.settings, purpose)
        self.chosen = self.choice._asdict()
        lags = self.choice.lags(purpose.delayed)
        origins = log.origins(lags.rows_before, purpose.horizon)
        for device in range(log.devices):
            samples = Samples(log, device, origins, lags, purpose.horizon, self._sees_present, self.settings)
            stages |= {(device, output): self._grow(samples, output) for output in range(len(log.signals.outputs))}
        self._adopt(stages)

    def predict_horizon(self, device: int, past: Past, inputs: Array, disturbances: Array) -> Array:
        return flat.predict(self._forest, device, self._known(past), inputs, disturbances)

    def linearise(self, past: Past, plan: Array, disturbances: Array, result: Linearisation) -> None:
        if plan.shape[1] > self.purpose.horizon:
            raise InputError(f"These trees plan {self.purpose.horizon} steps; fit them for {plan.shape[1]}.")
        flat.linearise(self._forest, self._modes, self._known(past), plan, disturbances, result)

    def leaf_models(self, step: int, output: int = 0, device: int = 0) -> LeafModels:
        """Eq. 4 for each mode of this step, which counts from 0."""
        weights, states, inputs = self._stages[device, output][step].weights, self._forest.states, self.signals.inputs
        gains = weights[:, 1 + states :].reshape(len(weights), self.purpose.horizon, len(inputs))
        return LeafModels(weights[:, 1 : 1 + states].copy(), gains[:, : step + 1].copy(), weights[:, 0].copy())

    def mode_probabilities(self, past: Past, disturbances: Array, output: int = 0, device: int = 0) -> list[Array]:
        """For each step, the probability (batch, modes) of each mode, given d(k), … over the horizon."""
        if disturbances.shape[1:] != (expected := (self.purpose.horizon, len(self.signals.disturbances))):
            raise InputError(f"Expected disturbances with {expected} steps and signals, got {disturbances.shape[1:]}.")
        features = np.hstack([self._known(past), disturbances.reshape(len(disturbances), -1)])
        stages = self._stages[device, output]
        return [mix[stage.gate.apply(features)] for stage, mix in zip(stages, self._mixtures(stages), strict=True)]

    def state_space(self, modes: ArrayLike, device: int = 0) -> StateSpace:
        """Eq. 3 and 7 along a sequence of modes, (steps, outputs)."""
        sequence = np.reshape(modes, (-1, len(self.signals.outputs)))
        weights = [
            [self._stages[device, i][j].weights[mode] for i, mode in enumerate(row)] for j, row in enumerate(sequence)
        ]
        return state_space(np.array(weights), len(self.signals.inputs), self.purpose.horizon)

    def export(self) -> NamedArrays:
        arrays = {"choice": np.array(self.choice, float)}
        for (device, output), stages in self._stages.items():
            for step, (gate, weights, counts) in enumerate(stages):
                jumps = np.vstack([*counts.nonzero(), counts[counts > 0]])
                parts = {"nodes": gate.nodes, "thresholds": gate.thresholds, "weights": weights, "jumps": jumps}
                arrays |= {f"{device}/{output}/{step}/{name}": part for name, part in parts.items()}
        return arrays

    def restore(self, arrays: NamedArrays) -> None:
        output_lags, disturbance_lags, leaf_size, ridge = arrays["choice"].tolist()
        self.choice = Choice(int(output_lags), int(disturbance_lags), int(leaf_size), ridge)
        lags, horizon, signals = self.choice.lags(self.purpose.delayed), self.purpose.horizon, self.signals
        states, clock = lags.outputs * len(signals.outputs), CLOCK_FEATURES * self.settings.clock

        def stage(device: int, output: int, step: int) -> Stage:
            names = ("nodes", "thresholds", "weights", "jumps")
            nodes, thresholds, weights, jumps = (arrays[f"{device}/{output}/{step}/{name}"] for name in names)
            gate, counts = Tree(nodes, thresholds), np.zeros(jumps[:2].max(axis=1) + 1, np.int64)
            gate.check(states + clock + (lags.disturbances + step + 1) * len(signals.disturbances))
            if weights.shape != (counts.shape[1], 1 + states + horizon * len(signals.inputs)):
                raise ValueError("its leaf models do not fit its signals")
            counts[jumps[0], jumps[1]] = jumps[2]
            return Stage(gate, weights, counts)

        keys = np.ndindex(self.devices, len(signals.outputs))
        self._adopt({(d, i): [stage(d, i, step) for step in range(horizon)] for d, i in keys})

    @property
    def _sees_present(self) -> bool:
        return not self.purpose.delayed

    def _known(self, past: Past) -> Array:
        return known_features(past, self._lags, self.settings.clock)

    def _partition(self, samples: Samples, step: int, output: int, columns: int) -> tuple[Partition, Array]:
        modes = samples.partition(step, output, columns, self.choice.leaf_size)
        return modes, modes.weights(self.choice.ridge)

    def _adopt(self, stages: dict[tuple[int, int], list[Stage]]) -> None:
        self._stages, self._lags = stages, self.choice.lags(self.purpose.delayed)
        self.history, outputs = max(self._lags), len(self.signals.outputs)
        gates, roots = join_trees([stage.gate for steps in stages.values() for stage in steps])
        roots = np.ascontiguousarray(roots.reshape(self.devices, outputs, -1).transpose(0, 2, 1))
        pairs = (zip(self._mixtures(steps), steps, strict=True) for steps in stages.values())
        mixtures, weights = zip(*((mixture, stage.weights) for steps in pairs for mixture, stage in steps), strict=True)
        means = np.concatenate([mixture @ own for mixture, own in zip(mixtures, weights, strict=True)])
        if len(means) != gates.leaves:
            raise ValueError("its trees do not fit its leaf models")
        self._forest = Forest(*gates, roots, means, self._lags.outputs * outputs)
        self._modes = join_modes(mixtures, weights)


class SwitchingAffine(TreeModel):
    """Regression trees with an affine model in each leaf (Smarra and D'Innocenzo 2020)."""

    @property
    def _sees_present(self) -> bool:
        return self._foresees or not self.purpose.delayed

    @property
    def _foresees(self) -> bool:
        return self.purpose.forecast or self.forecaster is not None

    def _grow(self, samples: Samples, output: int) -> list[Stage]:
        stages = []
        for step in range(self.purpose.horizon):
            columns = samples.foreseen(step) if self._foresees else samples.measured
            modes, weights = self._partition(samples, step, output, columns)
            stages.append(Stage(modes.tree, weights, np.diag(np.bincount(modes.leaf_of_sample))))
        return stages


class NaiveMarkovJump(TreeModel):
    """The leaves of the forecast trees, weighted by a Markov chain counted from the training data (nMJS)."""

    has_modes, reads_coming_disturbances = True, False

    def transition_matrix(self, output: int = 0, device: int = 0) -> Array:
        """Eq. 15, over the modes of step 0, then those of step 1, and so on."""
        stages = self._stages[device, output]
        return chain_matrix([row_shares(stage.counts) for stage in stages[1:]], len(stages[-1].weights))

    def _grow(self, samples: Samples, output: int) -> list[Stage]:
        steps = [self._partition(samples, j, output, samples.foreseen(j)) for j in range(self.purpose.horizon)]
        first, stages = steps[0][0], []
        for (before, _), (modes, weights) in zip([steps[0], *steps], steps, strict=False):
            counts = count_pairs(before.leaf_of_sample, modes.leaf_of_sample, (before.tree.leaves, len(weights)))
            stages.append(Stage(first.tree, weights, counts))
        return stages

    def _mixtures(self, stages: list[Stage]) -> list[Array]:
        return list(accumulate(super()._mixtures(stages), np.matmul))


class OptimalMarkovJump(TreeModel):
    """The leaves of the forecast trees, weighted by second trees that split on what is measured (oMJS)."""

    has_modes, reads_coming_disturbances = True, False

    def transition_matrix(self, output: int = 0, device: int = 0) -> Array:
        """Eq. 15, over the leaves of Π_0 = T_0, Π_1, …, then the modes of each step, which those jump to."""
        from scipy.linalg import block_diag

        jumps = block_diag(*self._mixtures(self._stages[device, output]))
        return chain_matrix([jumps], jumps.shape[1])

    def _grow(self, samples: Samples, output: int) -> list[Stage]:
        stages = []
        for step in range(self.purpose.horizon):
            modes, weights = self._partition(samples, step, output, samples.foreseen(step))
            gate = modes.tree
            if step:
                fitted = samples.evaluate(weights, modes.leaf_of_sample)
                gate = samples.grower.regress(fitted, samples.measured, self.choice.leaf_size)
            counts = count_pairs(gate.apply(samples.features), modes.leaf_of_sample, (gate.leaves, len(weights)))
            stages.append(Stage(gate, weights, counts))
        return stages
