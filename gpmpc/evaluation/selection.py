"""Which model to recommend, judged from the training data alone."""

from typing import TYPE_CHECKING

import numpy as np

from gpmpc.errors import InputError
from gpmpc.evaluation.validation import predict_horizons
from gpmpc.logs.log import Log
from gpmpc.models.base import Model
from gpmpc.models.tuning import hold_out

if TYPE_CHECKING:
    import pandas as pd


def selection_score(model: Model, training_log: Log) -> float:
    """RMSE over the horizon on held-out blocks, after a refit without them. Lower is better.

    Each output counts relative to its standard deviation.
    """
    log, horizon = training_log, model.purpose.horizon
    _, origins = hold_out(log, log.origins(0, horizon), horizon)
    if not len(origins):
        raise InputError(f"Scoring a model needs at least {horizon + 4} rows in a row without a gap.")
    held = np.zeros(len(log), bool)
    held[origins[:, None] + np.arange(horizon + 1)] = True
    refitted = type(model)(model.settings, model.purpose).fit(log.rows(~held))
    scored = log.rows(held)
    # The first rows of a block have no past to read, which would count against long lags.
    settling = min(24, (int(np.median(np.diff(scored.segments))) - horizon - 1) // 3)
    predictions = predict_horizons(refitted, scored, settling)
    spread = log.outputs.std(axis=(0, 1))
    errors = (predictions.outputs - scored.outputs[:, predictions.rows]) / np.where(spread > 0, spread, 1.0)
    return float(np.sqrt(np.mean(errors**2)))


def recommend(table: "pd.DataFrame") -> "pd.DataFrame":
    """`table` with `recommended`: the lowest mean score in each experiment, with a forecast and without.

    A model that failed on any seed is passed over.
    """
    keys = ["experiment", "forecast", "model"]
    scores = table["score"].astype(float).where(table["status"] == "ok").fillna(np.inf)
    means = scores.groupby([table[key] for key in keys]).mean()
    best = set(means[np.isfinite(means)].groupby(level=keys[:2]).idxmin())
    return table.assign(recommended=[row in best for row in table[keys].itertuples(index=False, name=None)])
