"""Stage 3: a fitted model's prediction errors on the logs that it has not seen."""

from typing import Any

from gpmpc.evaluation.sight import Forecaster, Sight
from gpmpc.evaluation.validation import predict_free_run, predict_horizons, score, unscored
from gpmpc.stages.fitted import Fit, fitted_model
from gpmpc.stages.job import Outcome, read_outcome
from gpmpc.stages.storage import load_log


def validate(prefix: str, seed: int, data: str, model: Fit, horizon: int, sight: dict[str, Any] | None) -> Outcome:
    """`sight` is given only where it spoils the forecast."""
    facts, rows, outcome = read_outcome(data).facts, [], Outcome()
    logs = {split: load_log(f"{data}.{split}.parquet") for split in facts["splits"]}
    training = load_log(f"{data}.training.parquet") if sight else None
    for split, log in [*logs.items(), *(("free_run", logs[split]) for split in logs if split == "test")]:
        attempt = Outcome()
        with attempt.catching():
            if split == "free_run":
                predictions = predict_free_run(fitted_model(model), log, facts["settling_rows"])
            else:
                forecaster = Forecaster(log.disturbances, Sight(**sight), training, seed) if sight else None
                predictions = predict_horizons(fitted_model(model), log, facts["settling_rows"], forecaster)
            scores = score(predictions, log)
        if attempt.error:
            scores = unscored(log, 1 if split == "free_run" else horizon, attempt.error)
        rows += [{"split": split, **row} for row in scores]
        if not outcome.error:
            outcome.error = next((row["error"] for row in scores if row["error"]), "")
            outcome.traceback = attempt.traceback
    outcome.tables["validation"] = rows
    return outcome
