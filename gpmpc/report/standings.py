"""Who leads an experiment, and whether by more than the noise. The page and the terminal both read it from here."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gpmpc.evaluation.results import ExperimentInfo, Results, where
from gpmpc.evaluation.statistics import FEWEST_SEEDS, Estimate, median_interval
from gpmpc.report.wording import FORECAST_MARK, LEARNER_MARK, PLANT_MARK, sweep_point

BEST, TIED, LOWEST = "best", "tied", "lowest"
_MEDIANS = (
    *("cost_energy", "cost_tracking", "cost_violation", "cost_network"),
    *("violation", "worst_violation", "limit_excess", "energy", "peak_power", "travel"),
    *("step_ms_median", "step_ms_p99"),
)


def rows_of(results: Results, table: str, experiment: ExperimentInfo, **equal: object) -> pd.DataFrame:
    """An experiment's rows of a table, which need not exist."""
    return where(results.tables.get(table, pd.DataFrame()), experiment=experiment.name, **equal)


def marked(experiment: ExperimentInfo, method: str) -> str:
    """A method's label, with signs if it knows more than could be measured, or less than its rivals."""
    info = experiment.methods[method]
    return (
        method + (PLANT_MARK if info.reads_plant else FORECAST_MARK * info.forecast) + LEARNER_MARK * info.learns_cost
    )


def reference_of(experiment: ExperimentInfo) -> str:
    """Its reference method, as a sentence names it."""
    label, info = experiment.reference, experiment.methods.get(experiment.reference)
    return f"the {label}" if info and info.reads_plant and label != experiment.floor else label


def _model_of(experiment: ExperimentInfo, method: str) -> str:
    """The label under which a method's model was fitted and validated."""
    return experiment.config.get("methods", {}).get(method, {}).get("model_from") or method


def relative(costs: pd.Series, other: pd.Series) -> pd.Series:
    """By seed, how much more than `other` these cost, as a share of it. Seeds on which both failed are left out."""
    share = ((costs - other) / other.abs()).mask(np.isinf(other) & np.isfinite(costs), -1.0)
    return share.mask(np.isfinite(costs) & (costs == other), 0.0).dropna()


def estimate(values: pd.Series) -> Estimate:
    return median_interval(values) if len(values) else Estimate(np.nan, np.nan, np.nan)


@dataclass(frozen=True)
class Standings:
    """The closed-loop runs of an experiment, or of one point of its sweep."""

    experiment: ExperimentInfo
    point: dict[str, Any]
    runs: pd.DataFrame
    validation: pd.DataFrame

    @property
    def title(self) -> str:
        return f"{self.experiment.name} ({sweep_point(self.point)})" if self.point else self.experiment.name

    @cached_property
    def costs(self) -> pd.DataFrame:
        """Seeds by methods. A failed run is infinite."""
        costs = self.runs["cost"].astype(float).where(self.runs["status"] == "ok").fillna(np.inf)
        return self.runs.assign(cost=costs).pivot(index="seed", columns="controller", values="cost")

    @cached_property
    def has_reference(self) -> bool:
        return "excess_cost" in self.runs and bool(self.runs["excess_cost"].notna().any())

    @cached_property
    def reference(self) -> str:
        """What `excess` is measured from: the reference method, or else the one with the lowest median cost."""
        return reference_of(self.experiment) if self.has_reference else str(self.costs.median().idxmin())

    @cached_property
    def excess(self) -> pd.DataFrame:
        """Seeds by methods: cost above the reference's, as a share of it."""
        if self.has_reference:
            excess = self.runs.pivot(index="seed", columns="controller", values="excess_cost").astype(float)
        else:
            excess = self.costs.apply(relative, other=self.costs[self.reference]).reindex_like(self.costs)
        return excess.mask(np.isinf(self.costs), np.inf)

    @cached_property
    def over_floor(self) -> pd.Series:
        """By method, the median cost above that of the experiment's floor, as a share of it. NaN if it has none."""
        runs = self.runs.reindex(columns=["seed", "controller", "excess_over_hindsight"])
        excess = runs.pivot(index="seed", columns="controller", values="excess_over_hindsight").astype(float)
        return excess.mask(np.isinf(self.costs) & excess.notna().any(axis=None), np.inf).median()

    @cached_property
    def ideal(self) -> list[str]:
        """The reference, if it ran and reads the plant. It is the zero of an axis of `excess`, and no rival."""
        label = self.experiment.reference
        return [label] if self.has_reference and self.experiment.methods[label].reads_plant else []

    @cached_property
    def order(self) -> list[str]:
        """Every method, cheapest first."""
        return list(self.excess.median().sort_values(kind="stable").index)

    @cached_property
    def contenders(self) -> list[str]:
        """Those that can win, cheapest first: they do not read the plant, and finished most of their runs."""
        finished = np.isfinite(self.costs.median())
        return [name for name in self.order if finished[name] and not self.experiment.methods[name].reads_plant]

    @property
    def enough_seeds(self) -> bool:
        return len(self.costs) >= FEWEST_SEEDS

    def difference(self, method: str, other: str) -> Estimate:
        """The cost of `method` above that of `other`, paired by seed."""
        return estimate(relative(self.costs[method], self.costs[other]))

    @cached_property
    def leaders(self) -> list[str]:
        """The cheapest contender, and those whose paired difference from it is within the noise."""
        first, others = self.contenders[:1], self.contenders[1:] if self.enough_seeds else []
        return first + [name for name in others if not self.difference(name, first[0]).low > 0]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each method, cheapest first. Measures other than cost are medians over the finished runs."""
        runs = self.runs.reindex(columns=self.runs.columns.union([*_MEDIANS, "budget_steps", "failed_steps", "error"]))
        by_method = runs.groupby("controller")
        measures = pd.concat(
            [
                by_method[list(_MEDIANS)].median(),
                by_method[["budget_steps", "failed_steps"]].sum(min_count=1),
                runs[runs["status"] != "ok"].groupby("controller")["error"].first(),
            ],
            axis=1,
        )
        return pd.DataFrame([self._row(method) for method in self.order]).join(measures, on="method")

    def _row(self, method: str) -> dict[str, Any]:
        info, excess = self.experiment.methods[method], self.excess[method].dropna()
        title = LOWEST if not self.enough_seeds else BEST if len(self.leaders) == 1 else TIED
        row = self.point | {
            "method": method,
            "forecast": info.forecast,
            "reads_plant": info.reads_plant,
            "learns_cost": info.learns_cost,
            "standing": title if method in self.leaders and len(self.contenders) > 1 else "",
            "seeds": int(self.costs[method].count()),
            "failed_runs": int(np.isinf(self.costs[method]).sum()),
            "cost": self.costs[method].median(),
            **estimate(excess).columns("excess"),
            "excess_worst": excess.max(),
            "excess_over_hindsight": self.over_floor[method],
            "nrmse": self._errors.get(_model_of(self.experiment, method), np.nan),
        }
        if self.experiment.baseline in self.costs and method != self.experiment.baseline:
            row |= self.difference(method, str(self.experiment.baseline)).columns("difference")
        return row

    @cached_property
    def _errors(self) -> pd.Series:
        errors = last_step_errors(where(self.validation, split="test"))
        return errors["nrmse"] if len(errors) else pd.Series()


def last_step_errors(validation: pd.DataFrame) -> pd.DataFrame:
    """By model, the errors at the end of its horizon: the mean over outputs, then the median over seeds."""
    if validation.empty:
        return pd.DataFrame(columns=["rmse", "nrmse"])
    last = validation[validation["horizon"] == validation.groupby("model")["horizon"].transform("max")]
    return last.groupby(["model", "seed"])[["rmse", "nrmse"]].mean().groupby("model").median()


def sweep_points(experiment: ExperimentInfo, *tables: pd.DataFrame) -> list[dict[str, Any]]:
    if not experiment.sweep or not tables:
        return [{}]
    return pd.concat(table[list(experiment.sweep)] for table in tables).drop_duplicates().to_dict("records")


def standings(results: Results, experiment: ExperimentInfo) -> list[Standings]:
    """One for each point of the sweep; none if no controller ran."""
    runs, validation = rows_of(results, "closed_loop", experiment), rows_of(results, "validation", experiment)
    points = sweep_points(experiment, runs) if len(runs) else []
    return [Standings(experiment, point, where(runs, **point), where(validation, **point)) for point in points]
