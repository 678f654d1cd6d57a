"""Choosing a model from training data alone."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gpmpc.evaluation.validation import predict_horizons, with_past
from gpmpc.logs.holdout import hold_out_rows
from gpmpc.logs.log import Log
from gpmpc.models.base import Model

if TYPE_CHECKING:
    import pandas as pd

FITTED_SHARE = 0.75
MOST_DEVICES = 5
CLEARLY_WORSE = 1.1  # times the best score; one held-out stretch cannot tell less from chance
_OWN_COLUMNS = ["model", "forecast", "score", "complexity", "chosen", "status", "recommended"]


@dataclass(frozen=True)
class Candidate:
    """A model's row in the table `selection`. By default, that of one which failed."""

    score: float = np.nan
    complexity: int | None = None
    chosen: str = ""
    status: str = "failed"

    @classmethod
    def of(cls, model: Model, training: Log, steps: int | None = None) -> "Candidate":
        return cls(selection_score(model, training, steps), model.complexity, chosen_as_text(model.chosen), "ok")


def chosen_as_text(chosen: Mapping[str, Any]) -> str:
    """What tuning settled on, as JSON."""
    return json.dumps(dict(chosen), default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value))


def selection_score(model: Model, training: Log, steps: int | None = None) -> float:
    """The RMSE on the last quarter of `training` of the same kind of model, tuned and fitted afresh on the rest.

    It is relative to that of persistence, as a geometric mean over outputs and the horizon, or its first `steps`.
    """
    few = {name: getattr(training, name)[:MOST_DEVICES] for name in ("outputs", "inputs", "disturbances")}
    known, unseen = hold_out_rows(replace(training, feedback=None, **few), [round(FITTED_SHARE * len(training))])
    trial = type(model)(model.given_settings, model.purpose).fit(known)
    scored, settling_rows, _ = with_past(known, unseen, model.purpose.horizon)
    rows, predicted = predict_horizons(trial, scored, settling_rows)
    measured, floor = scored.outputs[:, rows], 1e-9 * np.abs(scored.outputs).max(axis=(0, 1)) + 1e-300
    with np.errstate(over="ignore", invalid="ignore"):
        own, held = (
            np.sqrt(np.mean((guess - measured) ** 2, axis=(0, 1))) + floor
            for guess in (predicted, scored.outputs[:, rows[:, :1] - 1])
        )
        return float(np.exp(np.log(own / held)[:steps].mean()))


def recommend(table: "pd.DataFrame") -> "pd.DataFrame":
    """Mark the simplest model that is not clearly worse than the best: one with a forecast, and one without.

    Columns that are not about the model, such as the experiment's, tell apart the groups to choose within.
    """
    groups = [*table.columns.drop(_OWN_COLUMNS, errors="ignore"), "forecast"]
    scored = table[np.isfinite(table["score"].astype(float))]
    best = scored.groupby(groups, dropna=False)["score"].transform("min")
    near = scored[scored["score"] <= CLEARLY_WORSE * best].sort_values(["complexity", "score"], kind="stable")
    return table.assign(recommended=table.index.isin(near.drop_duplicates(groups).index))
