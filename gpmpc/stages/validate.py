"""Stage 3: a fitted model's prediction errors on the logs that it has not seen."""

from typing import Any

from gpmpc.evaluation.sight import Forecaster, Sight
from gpmpc.evaluation.validation import predict_free_run, predict_horizons, score
from gpmpc.stages.fitted import Fit, fitted_model
from gpmpc.stages.job import Outcome, read_outcome
from gpmpc.stages.storage import load_log

_NOT_FINITE = "A prediction is NaN or infinite."


def validate(prefix: str, seed: int, data: str, model: Fit, horizon: int, sight: dict[str, Any] | None) -> Outcome:
    """`sight` is given only where it spoils the forecast."""
    facts, rows, outcome = read_outcome(data).facts, [], Outcome()
    logs = {split: load_log(f"{data}.{split}.parquet") for split in facts["splits"]}
    training = load_log(f"{data}.training.parquet") if sight else None
    for split, log in [*logs.items(), *(("free_run", logs[split]) for split in logs if split == "test")]:
        attempt = Outcome()
        scores = [
            {"output": output, "horizon": step + 1, "status": "failed"}
            for step in range(1 if split == "free_run" else horizon)
            for output in log.signals.outputs
        ]
        with attempt.catching():
            if split == "free_run":
                predictions = predict_free_run(fitted_model(model), log, facts["settling_rows"])
            else:
                forecaster = Forecaster(log.disturbances, Sight(**sight), training, seed) if sight else None
                predictions = predict_horizons(fitted_model(model), log, facts["settling_rows"], forecaster)
            scores = score(predictions, log)
        for row in scores:
            error = "" if row["status"] == "ok" else attempt.error or _NOT_FINITE
            rows.append({"split": split, **row, "error": error})
            if error and not outcome.error:
                outcome.error, outcome.traceback = error, attempt.traceback
    outcome.tables["validation"] = rows
    return outcome
