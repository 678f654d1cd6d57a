"""The tables of one experiment."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from gpmpc.evaluation.results import ExperimentInfo, where
from gpmpc.report.standings import Standings, last_step_errors, marked, sweep_points
from gpmpc.report.tables import Cell, Column, Row, Table
from gpmpc.report.wording import (
    FORECAST_MARK,
    LEARNER_MARK,
    MISSING,
    PLANT_MARK,
    counted,
    number,
    setting,
    signed_percent,
)

MARKS = (
    f"{FORECAST_MARK} is given a forecast; {LEARNER_MARK} must learn the discomfort, which the others are told; "
    f"{PLANT_MARK} reads the true plant, and does not compete."
)
_SPLITS = {"test": "Test", "shuffled": "Shuffled", "free_run": "Free run"}


def leaderboard(boards: list[Standings], folded: bool) -> Table:
    experiment, data = boards[0].experiment, pd.concat([board.table for board in boards], ignore_index=True)
    against = f"Against {experiment.reference}" if boards[0].has_reference else "Against cheapest"
    columns = [
        *sweep_columns(experiment),
        Column("method", "Method", cell=partial(_method, experiment), style="name"),
        Column("cost", "Cost", show=or_failed(number)),
        Column("excess", against, "95% interval", cell=partial(interval, "excess")),
        Column("excess_worst", "Worst seed", show=or_failed(signed_percent)),
        Column("excess_over_hindsight", f"Against {experiment.floor}", show=or_failed(signed_percent)),
        Column("difference", f"Against {experiment.baseline}", "paired", cell=partial(interval, "difference")),
        Column("violation", "Violation", _violation_unit(experiment)),
        Column("energy", "Energy", _energy_unit(experiment)),
        Column("nrmse", "NRMSE", "%"),
        Column("step_ms_median", "Step", "ms"),
        Column("failed_steps", "Failed steps"),
    ]
    caption = f"Medians over {counted(len(boards[0].costs), 'seed')}. {MARKS}"
    if not boards[0].enough_seeds:
        caption += " So few seeds give no intervals, and no method is called the best."
    elif "difference" in data:
        caption += " A paired difference in grey is within the noise."
    return Table(f"{experiment.name}-leaderboard", "Leaderboard", data, columns, caption, folded)


def measures(boards: list[Standings]) -> Table:
    experiment, data = boards[0].experiment, pd.concat([board.table for board in boards], ignore_index=True)
    optional = [
        *(Column(f"cost_{part}", part.capitalize(), "cost") for part in ("energy", "tracking", "violation", "network")),
        Column("worst_violation", "Worst violation", _difference_unit(experiment)),
        Column("limit_excess", "Over limit", _energy_unit(experiment)),
    ]
    columns = [
        *sweep_columns(experiment),
        method_column(experiment),
        *(column for column in optional if data[column.key].fillna(0).any()),
        Column("peak_power", "Peak power", experiment.power_unit),
        Column("travel", "Travel", "Σ|Δu|"),
        Column("step_ms_p99", "Slow step", "p99, ms"),
        Column("budget_steps", "Budget used", "steps"),
    ]
    caption = "Medians over the runs that finished; steps are summed over them. Parts that are all zero are left out."
    title = "Parts of the cost, and further measures"
    return Table(f"{experiment.name}-measures", title, data[[c.key for c in columns]], columns, caption, folded=True)


def prediction_errors(
    experiment: ExperimentInfo, validation: pd.DataFrame, selection: pd.DataFrame, folded: bool
) -> Table:
    """Each model's error at the end of the horizon, beside what the training data alone said of it."""
    points = sweep_points(experiment, validation)
    data = pd.concat([_errors(where(validation, **at), where(selection, **at)).assign(**at) for at in points])
    columns = [*sweep_columns(experiment), Column("method", "Model", cell=partial(_model, experiment), style="name")]
    for split, heading in _SPLITS.items():
        columns.append(Column(f"{split}_nrmse", heading, "NRMSE, %"))
        if len(experiment.signals.outputs) == 1:  # an RMSE over outputs of different units would mean nothing
            columns.append(Column(f"{split}_rmse", heading, f"RMSE, {_difference_unit(experiment)}".rstrip(", ")))
    columns += [Column("failed_seeds", "Failed", "seeds"), Column("score", "Selection score", "lower is better")]
    caption = (
        "Errors at the last step of the horizon, as medians over the seeds that did not fail. The selection score and "
        "the recommendations, one with a forecast and one without, come from the training data alone."
    )
    title = "Prediction errors" + ", and the recommended models" * bool(len(selection))
    return Table(f"{experiment.name}-prediction", title, data, columns, caption, folded)


def _errors(validation: pd.DataFrame, selection: pd.DataFrame) -> pd.DataFrame:
    data = pd.DataFrame(index=pd.Index(validation["model"].unique(), name="method"))
    for split in _SPLITS:
        data = data.join(last_step_errors(where(validation, split=split)).add_prefix(f"{split}_"))
    data["failed_seeds"] = validation[validation["status"] != "ok"].groupby("model")["seed"].nunique()
    if len(selection):
        scores = selection.astype({"recommended": float}).groupby("model")
        data = data.join(scores.agg(score=("score", "median"), recommended_share=("recommended", "mean")))
    return data.sort_values("test_nrmse").reset_index(names="method")


def sweep_columns(experiment: ExperimentInfo) -> list[Column]:
    return [Column(key, key, show=setting, style="name") for key in experiment.sweep]


def method_column(experiment: ExperimentInfo) -> Column:
    return Column("method", "Method", show=partial(marked, experiment), style="name")


def _method(experiment: ExperimentInfo, row: Row) -> Cell:
    name = marked(experiment, row["method"])
    if row["failed_runs"]:
        return Cell(name, tone="failed", badge=f"failed {row['failed_runs']} of {row['seeds']}")
    return Cell(name, tone="leader" if row["standing"] else "quiet" * row["reads_plant"], badge=row["standing"])


def _model(experiment: ExperimentInfo, row: Row) -> Cell:
    share = row.get("recommended_share", 0)
    badge = "recommended" if share == 1 else f"recommended on {share:.0%} of seeds" if share > 0 else ""
    return Cell(marked(experiment, row["method"]), badge=badge)


def interval(key: str, row: Row) -> Cell:
    value, low, high = row[key], row[f"{key}_low"], row[f"{key}_high"]
    if not np.isfinite(value):
        return Cell("failed", tone="failed") if np.isinf(value) else Cell(MISSING)
    note = f"{signed_percent(low)} to {signed_percent(high)}".replace("%", "") if low < high else ""
    return Cell(signed_percent(value), note, tone="quiet" * (key == "difference" and not (low > 0 or high < 0)))


def or_failed(show: Callable[[float], str]) -> Callable[[float], str]:
    return lambda value: "failed" if np.isinf(value) else show(value)


def _difference_unit(experiment: ExperimentInfo) -> str:
    """Of a difference between two values of the outputs, if they share a unit."""
    units = {experiment.signals.units.get(name, "") for name in experiment.signals.outputs}
    return units.pop().replace("°C", "K") if len(units) == 1 else ""


def _violation_unit(experiment: ExperimentInfo) -> str:
    return f"{_difference_unit(experiment) or 'output'}·h"


def _energy_unit(experiment: ExperimentInfo) -> str:
    unit = experiment.power_unit
    return unit.replace("W", "Wh", 1) if "W" in unit else f"{unit or 'power'}·h"
