"""Choosing a model from training data alone."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from gpmpc.evaluation.validation import predict_horizons
from gpmpc.logs.log import Log
from gpmpc.models.base import Model

if TYPE_CHECKING:
    import pandas as pd

FITTED_SHARE = 0.75
MOST_DEVICES = 5
CLEARLY_WORSE = 1.1  # times the best score; one held-out stretch cannot tell less from chance
_OWN_COLUMNS = ["model", "forecast", "score", "complexity", "chosen", "status", "recommended"]


def selection_score(model: Model, training: Log) -> float:
    """The RMSE on the last quarter of `training` of the same kind of model, tuned and fitted afresh on the rest.

    It is relative to that of persistence, as a geometric mean over outputs and steps of the horizon.
    """
    few = {name: getattr(training, name)[:MOST_DEVICES] for name in ("outputs", "inputs", "disturbances")}
    log, split = replace(training, feedback=None, **few), round(FITTED_SHARE * len(training))
    trial = type(model)(model.given_settings, model.purpose).fit(log.rows(slice(split)))
    scored = log.rows(slice(max(split - trial.history, 0), None))
    predictions = predict_horizons(trial, scored)
    later = scored.time[predictions.rows[:, 0]] > log.time[split]
    rows = predictions.rows[later]
    measured, floor = scored.outputs[:, rows], 1e-9 * np.abs(scored.outputs).max(axis=(0, 1)) + 1e-300
    with np.errstate(over="ignore", invalid="ignore"):
        own, held = (
            np.sqrt(np.mean((guess - measured) ** 2, axis=(0, 1))) + floor
            for guess in (predictions.outputs[:, later], scored.outputs[:, rows[:, :1] - 1])
        )
        return float(np.exp(np.log(own / held).mean()))


def recommend(table: "pd.DataFrame") -> "pd.DataFrame":
    """Mark the simplest model that is not clearly worse than the best: one with a forecast, and one without.

    Columns that are not about the model, such as the experiment's, tell apart the groups to choose within.
    """
    groups = [*table.columns.drop(_OWN_COLUMNS, errors="ignore"), "forecast"]
    scored = table[np.isfinite(table["score"].astype(float))]
    best = scored.groupby(groups, dropna=False)["score"].transform("min")
    near = scored[scored["score"] <= CLEARLY_WORSE * best].sort_values(["complexity", "score"], kind="stable")
    return table.assign(recommended=table.index.isin(near.drop_duplicates(groups).index))
