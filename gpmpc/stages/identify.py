"""Stage 2: all that a method learns from the training log."""

from dataclasses import asdict
from time import perf_counter
from typing import Any

from gpmpc._jit.compiled import BUILDING
from gpmpc.config.parts import Part, build
from gpmpc.evaluation.selection import Candidate, chosen_as_text
from gpmpc.models.base import Purpose
from gpmpc.models.store import save_model
from gpmpc.stages.job import Outcome
from gpmpc.stages.storage import load_log, save_object


def identify(
    prefix: str,
    seed: int,
    data: str,
    model: Part | None,
    discomfort: Part | None,
    purpose: dict[str, Any] | None,
    scored: bool,
) -> Outcome:
    training, outcome = load_log(f"{data}.training.parquet"), Outcome()
    candidate, fit = Candidate(), {}
    with outcome.catching():
        if discomfort:
            save_object(build(discomfort).fit(training), f"{prefix}.discomfort.pickle")
        if model and purpose:
            unfitted, started = build(model, Purpose(**purpose, seed=seed)), perf_counter() - BUILDING.seconds
            fitted = unfitted.fit(training)
            fit = {"fit_seconds": perf_counter() - BUILDING.seconds - started, "chosen": chosen_as_text(fitted.chosen)}
            save_model(fitted, f"{prefix}.model.npz")
        if model and scored:
            # A model that cannot be scored is not recommended, but may still be validated and run.
            with Outcome().catching():
                candidate = Candidate.of(fitted, training)
    if model:
        outcome.tables["fits"] = [fit | outcome.status]
    if model and scored:
        outcome.tables["selection"] = [asdict(candidate)]
    return outcome
