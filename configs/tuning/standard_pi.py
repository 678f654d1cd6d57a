"""Tunes the PI of each standard plant for its mean cost on development seeds.

    python configs/tuning/standard_pi.py [PLANT ...]

For each pairing of inputs with outputs, Nelder–Mead starts from the best points of a grid. Gains count only if the
loop is stable at every reference, with no mode slower than the run: one that drifts off slowly can do well in it.
"""

import sys
from itertools import permutations, product

import numpy as np
from scipy.optimize import fsolve, minimize

from gpmpc.plants.regulator import Regulator
from gpmpc.plants.simulator import Episode, Equations, Simulation
from gpmpc.problem.dynamics import simulate
from gpmpc.registry import resolve

SEEDS = range(100, 110)
GAINS = (0.03, 0.01, *-np.geomspace(0.005, 5, 13))  # times the input's range over that of the references
INTEGRAL_STEPS = (0.25, 0.5, 1, 2, 4, 8, 16, 32, 64)
SLOWEST = 100  # integral time, in steps: a loop with a longer one is a PI in name only
STARTS = 6


class Trial:
    """The plant's closed loop, with the seeds side by side as devices."""

    def __init__(self, name):
        kind = resolve("plant", name)
        self.plant, scenarios = kind(), [kind(seed=seed).scenario() for seed in SEEDS]
        self.scenario = scenarios[0]
        time, *by_device = zip(*(scenario.episode for scenario in scenarios), strict=True)
        self.episode = Episode(time[0], *map(np.concatenate, by_device))
        self.linearised = [self.linearise(np.array(level)) for level in self.plant.references]

    def linearise(self, level):
        """[A B] in the steady state at this reference."""
        states = len(self.plant.start)

        def advance(point):
            state, inputs = point[None, :states].copy(), point[None, None, states:].copy()
            return simulate(self.plant.dynamics, 0, state, inputs, np.zeros((1, 1, 1)), states)[0, 0]

        guess = np.r_[self.plant.start, self.plant.rule.offset[0]]
        rest = fsolve(lambda point: np.r_[advance(point) - point[:states], point[: len(level)] - level], guess)
        return np.array([advance(rest + d) - advance(rest - d) for d in 1e-6 * np.eye(len(rest))]).T / 2e-6

    def stable(self, gain, integral):
        for slopes in self.linearised:
            a, b = np.split(slopes, [len(slopes)], axis=1)
            c = np.eye(gain.shape[1], len(a))
            closed = np.block([[a + b @ gain @ c, b], [integral @ c, np.eye(len(gain))]])
            if np.abs(np.linalg.eigvals(closed)).max() > 1 - 1 / self.scenario.steps:
                return False
        return True

    def cost(self, gain, integral):
        if (np.abs(gain) > SLOWEST * np.abs(integral)).any() or not self.stable(gain, integral):
            return np.inf
        plant, wanted, total = self.plant, self.scenario.discomfort, 0.0
        regulator = Regulator(plant.rule._replace(gain=gain, integral=integral), wanted)
        run = Simulation(Equations(plant.advance, plant.true_outputs), self.episode)
        for step in range(self.scenario.steps):
            run.apply(inputs := regulator.act(step, run.measure(), self.scenario.task))
            total += np.sum((run.outputs - wanted.arrays.reference[:, step]) ** 2)
            total += plant.input_weight * np.sum(inputs**2)
        return total / len(SEEDS)

    def tune(self, pairing):
        """The least cost and its gains, with input i on output `pairing[i]`."""
        loops = np.eye(len(pairing))[list(pairing)]
        scale = np.ptp(self.plant.input_bounds) / np.ptp(self.plant.references)

        def gains(values):
            return values.reshape(2, -1, 1) * loops

        def cost(values):
            return self.cost(*gains(values))

        grid = [scale * np.repeat([k, -abs(k) / steps], len(loops)) for k, steps in product(GAINS, INTEGRAL_STEPS)]
        starts = [start for start in sorted(grid, key=cost)[:STARTS] if np.isfinite(cost(start))]
        if not starts:
            return np.inf, None
        results = [
            minimize(cost, start, method="Nelder-Mead", options={"xatol": 1e-3, "fatol": 1e-3}) for start in starts
        ]
        best = min(results, key=lambda result: result.fun)
        return best.fun, gains(best.x).round(5).tolist()


if __name__ == "__main__":
    for name in sys.argv[1:] or ("quad_tank", "cstr", "transmission", "ph"):
        trial = Trial(name)
        for pairing in permutations(range(len(trial.plant.signals.outputs))):
            print(name, pairing, *trial.tune(pairing), flush=True)
