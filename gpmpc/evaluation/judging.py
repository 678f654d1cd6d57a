"""From the trials on a user's log to a recommendation, and a verdict on whether it can support control."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gpmpc.errors import InputError
from gpmpc.evaluation.comparison import SEVERITIES, Comparison, Finding, Recommendation
from gpmpc.evaluation.diagnosis.excitation import range_findings
from gpmpc.evaluation.diagnosis.fitness import Signs, objections, sign_findings
from gpmpc.evaluation.trial import Trial
from gpmpc.logs.log import Log, Signals
from gpmpc.registry import resolve

YARDSTICK = "persistence"
CREDIBLE = 1.1  # a model whose score is within this factor of the recommended one's has a say on signs
_VALIDATION = ["experiment", "model", "forecast", "seed", "split", "output", "horizon", "rmse", "nrmse", "r2", "status"]


def judge(
    name: str, training: Log, test: Log, trials: Sequence[Trial], found: Sequence[Finding], signs: Signs, folder: Path
) -> Comparison:
    """`found` is what is already known of the log, and `folder` is where the models will be."""
    signals, by_label = training.signals, {trial.label: trial for trial in trials}
    behaviours = {trial.label: trial.behaviour for trial in trials if trial.behaviour is not None}
    faults = {label: objections(behaviour, signals, signs) for label, behaviour in behaviours.items()}
    chosen = _choose(name, trials, faults)

    findings = [*found, *range_findings(training, test)]
    leader = next(iter(chosen.values()))
    # If standing still predicts best, the next best model still has something to say of the signs.
    first, *others = sorted(behaviours, key=lambda label: (label == YARDSTICK, label != leader, by_label[label].score))
    credible = [first, *(label for label in others if by_label[label].score <= CREDIBLE * by_label[first].score)]
    findings += sign_findings(behaviours, credible, signals, signs)
    findings += [Finding("note", f"{trial.label} failed", trial.error) for trial in trials if trial.error]
    problems = [finding.title for finding in findings if finding.severity == "problem"]

    # The test rows may withdraw a model's fitness, but have no say in which one is recommended.
    for label, own in faults.items():
        if label != YARDSTICK and not _test_error(by_label[label]) < _test_error(by_label[YARDSTICK]):
            own.append(f"it is no better than {YARDSTICK} on the test rows")
        if problems:
            own.append("the log has a problem")
    recommendations = tuple(
        Recommendation(label, forecast, folder / f"{label}.npz", tuple(faults[label]))
        for forecast, label in chosen.items()
    )
    selection = _scores(name, trials).assign(
        recommended=[trial.label in chosen.values() for trial in trials],
        fit_for_control=[not faults.get(trial.label, True) for trial in trials],
        objections=["; ".join(faults.get(trial.label, ["it failed"])) for trial in trials],
    )
    rows = [{"model": trial.label, "forecast": trial.forecast, **row} for trial in trials for row in trial.validation]
    validation = pd.DataFrame(rows).assign(experiment=name, seed=0).reindex(columns=[*_VALIDATION, "error"])
    return Comparison(
        name=name,
        signals=signals,
        horizon=behaviours[leader].horizon,
        training_rows=len(training),
        test=test,
        validation=validation,
        selection=selection,
        step_responses=_step_responses(trials, signals),
        traces={trial.label: trial.trace for trial in trials if trial.trace is not None},
        descriptions={trial.label: trial.description for trial in trials},
        recommendations=recommendations,
        fit_for_control=any(not choice.objections for choice in recommendations),
        verdict=_verdict(recommendations, faults, problems),
        findings=tuple(sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))),
    )


def _scores(name: str, trials: Sequence[Trial]) -> pd.DataFrame:
    rows = [
        (
            name,
            trial.label,
            trial.forecast,
            trial.score,
            resolve("model", trial.name).complexity,
            "failed" if trial.error else "ok",
        )
        for trial in trials
    ]
    return pd.DataFrame(rows, columns=["experiment", "model", "forecast", "score", "complexity", "status"])


def _choose(name: str, trials: Sequence[Trial], faults: dict[str, list[str]]) -> dict[bool, str]:
    """The label for a user without a forecast and one with. A model with a fault is chosen only if all have one."""
    from gpmpc.evaluation.selection import recommend

    scored = [trial for trial in trials if np.isfinite(trial.score)]
    if not scored:
        raise InputError(f"No model could be fitted. {trials[0].label}: {trials[0].error}")
    chosen = {}
    for forecast in sorted({trial.forecast for trial in trials}):
        allowed = [trial for trial in scored if trial.forecast <= forecast]
        table = recommend(_scores(name, [trial for trial in allowed if not faults[trial.label]] or allowed))
        chosen[forecast] = table[table["recommended"]].sort_values("forecast")["model"].iloc[-1]
    return chosen


def _test_error(trial: Trial) -> float:
    """The logarithm of the RMSE at the end of the horizon, summed over the outputs."""
    last = max(row["horizon"] for row in trial.validation)
    errors = [row.get("rmse", np.nan) for row in trial.validation if (row["split"], row["horizon"]) == ("test", last)]
    return float(np.log(np.add(errors, 1e-300)).sum())


def _step_responses(trials: Sequence[Trial], signals: Signals) -> pd.DataFrame:
    rows = [
        (trial.label, signals.inputs[i], signals.outputs[o], step + 1, response)
        for trial in trials
        if trial.behaviour is not None and trial.label != YARDSTICK
        for (i, step, o), response in np.ndenumerate(trial.behaviour.responses)
    ]
    return pd.DataFrame(rows, columns=["model", "input", "output", "step", "response"])


def _verdict(recommendations: Sequence[Recommendation], faults: dict[str, list[str]], problems: list[str]) -> str:
    if problems:
        return f"No model here is fit for control. {'. '.join(problems)}."
    unfit = {choice.model: " and ".join(choice.objections) for choice in recommendations if choice.objections}
    fit = list(dict.fromkeys(choice.model for choice in recommendations if not choice.objections))
    reasons = " ".join(f"{model} is unfit, because {why}." for model, why in unfit.items())
    if fit:
        return f"No check speaks against control with {' or '.join(fit)}. {reasons}".strip()
    if others := [label for label, own in faults.items() if not own]:
        return f"No recommended model is fit for control: {reasons} The checks passed for {', '.join(others)}."
    return f"No model here is fit for control. The recommended {reasons}"
