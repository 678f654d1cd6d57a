"""What learning is worth after a change, and whether the GP's uncertainty can be relied on."""

from statistics import NormalDist

import numpy as np
from pydantic import Field

from gpmpc._jit.arrays import Array, dense
from gpmpc.control.base import Observation
from gpmpc.control.planner import Planner
from gpmpc.errors import InputError
from gpmpc.evaluation.closed_loop import run_closed_loop
from gpmpc.evaluation.study import Case, MethodStudy, Rows, Study
from gpmpc.logs.holdout import thin
from gpmpc.logs.log import DAY, Past
from gpmpc.models.base import Model

_MOST_ORIGINS = 150


class DailyCost(MethodStudy):
    """The true cost of each day of the run."""

    table = "drift"

    def rows(self, case: Case, method: str) -> Rows:
        run = run_closed_loop(case.plant, case.scenario, case.entrant(method))
        days = (np.arange(len(run.time)) * case.plant.signals.step_seconds // DAY).astype(int)
        costs = np.bincount(days, run.costs.sum(axis=1))
        yield from ({"day": day, "cost": float(cost)} for day, cost in enumerate(costs, 1))


class Calibration(MethodStudy):
    """The share of test measurements that fall within a model's predicted intervals."""

    class Settings(Study.Settings):
        levels: tuple[float, ...] = Field((0.5, 0.8, 0.9, 0.95, 0.99), min_length=1)
        """Probabilities that the intervals promise."""

    table, label_column = "calibration", "model"

    def rows(self, case: Case, method: str) -> Rows:
        entrant = case.entrant(method)
        if entrant.model is None:
            raise InputError(f"calibration: {method} has no model.")
        errors = _scaled_errors(entrant.model, case, entrant.horizon)
        for promised in self.settings.levels:
            observed = (errors <= NormalDist().inv_cdf((1 + promised) / 2)).mean(axis=0)
            for (step, output), share in np.ndenumerate(observed):
                labels = {"output": case.plant.signals.outputs[output], "horizon": step + 1}
                yield labels | {"promised": promised, "observed": float(share)}


class ChanceConstraints(MethodStudy):
    """How often the output bounds held: over the steps in which they limited the plan, and over all."""

    table = "chance"

    def rows(self, case: Case, method: str) -> Rows:
        entrant, task = case.entrant(method), case.scenario.task.during(0, case.scenario.steps)
        lower, upper = task.output_lower, task.output_upper
        promised = getattr(entrant.settings, "confidence", None)
        run, seen = case.observe(entrant, Planner, _next_outputs)
        expected, sigma = np.stack(seen, axis=2)
        # A bound binds if the plan is beyond its tightened value, or within a tenth of a standard deviation of it.
        margin = (NormalDist().inv_cdf(promised or 0.5) + 0.1) * sigma
        binds = (expected + margin >= upper) | (expected - margin <= lower)
        held = (lower <= run.outputs) & (run.outputs <= upper)
        rates = {"observed": held[binds].mean() if binds.any() else np.nan, "overall": held.mean()}
        yield {"promised": promised or np.nan, **rates, "binding": binds.mean()}


def _standard_deviation(model: Model, past: Past, plan: Array, disturbances: Array) -> Array:
    sigma = model.standard_deviation(past, plan, disturbances)
    if sigma is None:
        raise InputError(f"This study needs a model that knows its uncertainty; {type(model).__name__} does not.")
    return sigma


def _next_outputs(planner: Planner, observation: Observation) -> list[Array]:
    first = dense(planner.plan.inputs[:, :1]), dense(planner.expected[:, :1])
    sigma = _standard_deviation(planner.model, planner.estimator.past, *first)
    return [planner.predicted[:, 0].copy(), sigma[:, 0]]


def _scaled_errors(model: Model, case: Case, horizon: int) -> Array:
    """Absolute errors (samples, steps, outputs) on the test log, in predicted standard deviations."""
    log = case.validation["test"]
    origins = thin(log.origins(case.plant.settling_rows, horizon), _MOST_ORIGINS)
    by_device = []
    for device in range(log.devices):
        past, future = model.pasts(log, device, origins), log.future(device, origins, horizon)
        seen = model.expected(device, past, future.disturbances)
        by_device.append(
            (future.outputs - model.predict(device, past, future.inputs, seen), future.inputs, seen, *past)
        )
    by_origin = zip(*(dense(np.stack(part, axis=1)) for part in zip(*by_device, strict=True)), strict=True)
    return np.concatenate(
        [np.abs(error) / _standard_deviation(model, Past(*past), plan, seen) for error, plan, seen, *past in by_origin]
    )
