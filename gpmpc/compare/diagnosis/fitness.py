"""Objections to controlling with a model, and what the models say about the inputs' signs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from gpmpc.compare.comparison import Finding, Rerun
from gpmpc.compare.diagnosis.clock import clock_findings
from gpmpc.compare.diagnosis.excitation import excitation_findings
from gpmpc.compare.diagnosis.stability import Allowance, straying
from gpmpc.compare.words import amount, steps_as_time
from gpmpc.errors import InputError, suggest
from gpmpc.evaluation.validation import Predictions
from gpmpc.logs.log import Log, Signals
from gpmpc.models.auto.responses import NEGLIGIBLE, VERBS, Behaviour, Signs, behaviour, objections
from gpmpc.models.auto.stability import limits_of
from gpmpc.models.base import Model

LONGER = 4  # times the horizon, over which the step responses are known
_COOLS, _HEATS = re.compile("cool|chill", re.I), re.compile("heat|boiler|radiator", re.I)
_TEMPERATURE = re.compile("temp|room|zone", re.I)
_NO_POWER = re.compile("temp|set|sp$|supply|return|inlet|outlet|°|deg|bypass", re.I)


def log_findings(training: Log, horizon: int) -> list[Finding]:
    """What stands in the way of control whatever the model."""
    return excitation_findings(training) + clock_findings(training, horizon)


def diagnose(model: Model, log: Log, signs: Signs | None = None) -> list[Finding]:
    """What `compare` would say of the log and of this one model of it, short of a test on other rows."""
    own, name, signs = behaviour(model, log), "the model", signs or {}
    against = objections(own, log.signals, signs, limits_of(log).most_drift)
    return [
        *log_findings(log, own.horizon),
        *sign_findings({name: own}, name, [name], log.signals, signs),
        *(Finding("problem", "The model is unfit for control", f"I{objection[1:]}.") for objection in against),
    ]


def read_signs(stated: Mapping[str, str], signals: Signals) -> Signs:
    """Keys are `INPUT`, for its effect on the first output, or `INPUT:OUTPUT`. Values are `+` or `-`."""
    places = {f"{u}:{y}": (i, o) for i, u in enumerate(signals.inputs) for o, y in enumerate(signals.outputs)}
    places |= {name: (i, 0) for i, name in enumerate(signals.inputs)}
    for key, sign in stated.items():
        if key not in places:
            raise InputError(f"A sign is given for '{key}', which is no INPUT or INPUT:OUTPUT. {suggest(key, places)}")
        if sign not in ("+", "-"):
            raise InputError(f"The sign of '{key}' must be + or -, not '{sign}'.")
    return {places[key]: 1 if sign == "+" else -1 for key, sign in stated.items()}


def prediction_objections(ahead: Predictions, test: Log, allowed: Allowance) -> list[str]:
    """What its errors on the test rows, at the end of the horizon, hold against a model."""
    measured, held = test.outputs[0, ahead.rows[:, allowed.steps - 1]], test.outputs[0, ahead.rows[:, 0] - 1]
    moves = np.ptp(measured, axis=0) > 0
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        guesses = ahead.outputs[0, :, allowed.steps - 1], held, measured.mean(axis=0)
        own, still, mean = (np.mean((guess - measured) ** 2, axis=0)[moves] for guess in guesses)
        if not np.log(own / still).sum() < 0:
            return ["it is no better than persistence on the test rows"]
    if poor := ", ".join(np.array(test.signals.outputs)[moves][own > mean]):
        return [f"its R² for {poor} is below 0 on the test rows"]
    return []


def free_run_objections(free_run: Predictions, training: Log, test: Log, allowed: Allowance) -> list[str]:
    return ["its free run of the test rows explodes"] * bool(straying(free_run, training, test) > allowed.free_run)


def overruled(own: Behaviour, best: Sequence[Behaviour], signals: Signals) -> list[str]:
    """Objections to a model whose response is the opposite of that of all the `best`."""
    return [
        f"it has {signals.inputs[i]} act on {signals.outputs[o]} the other way from the best models"
        for i, o in enumerate(best[0].strongest)
        if all(own.opposes(other, i, o) for other in best)
    ]


def sign_findings(
    models: Mapping[str, Behaviour], chosen: str, good: Sequence[str], signals: Signals, signs: Signs
) -> list[Finding]:
    """What each input does by the `chosen` model, and whether the `good` ones agree with each other and the user."""
    findings: list[Finding] = []
    for i, strongest in enumerate(models[good[0] if good else chosen].strongest):
        for o in sorted({strongest} | {output for source, output in signs if source == i}):
            if any(model.responses[i, :, o].any() for model in models.values()):
                voters = {label: models[label] for label in good}
                findings += _pair_findings(chosen, models[chosen], voters, signals, (i, o), signs.get((i, o), 0))
    return findings


def _pair_findings(
    chosen: str, own: Behaviour, good: Mapping[str, Behaviour], signals: Signals, pair: tuple[int, int], stated: int
) -> Iterator[Finding]:
    i, o = pair
    name, output, sign = signals.inputs[i], signals.outputs[o], int(own.signs[pair])
    expected, responses, steps = stated or _sign_by_name(name, output), own.responses[i, :, o], own.horizon
    if own.contradicts(i, o, expected) and expected * responses[steps - 1] > -NEGLIGIBLE * abs(responses[-1]):
        steps = len(responses)  # a fit keeps to a sign only over its horizon
    more, change = amount(1, name, signals), amount(abs(response := responses[steps - 1]), output, signals)
    says = (
        f"By {chosen}, {more} more of {name} {VERBS[1 if response >= 0 else -1]} {output} by {change} "
        f"after {steps_as_time(steps, signals)}."
    )
    remedy = "Check the clocks, log the loads that the input reacts to, or step it at random."

    voters = {chosen: own, **good}
    contrary = [label for label, model in voters.items() if model.contradicts(i, o, expected)]
    if contrary and (stated or 2 * len(contrary) >= len(voters)):
        who = contrary[0] if len(contrary) == 1 else f"{len(contrary)} of the {len(voters)} best models"
        text = says if contrary == [chosen] else f"More {name} {VERBS[-expected]} it by {who}. {says}"
        if stated:
            # A poorer model that happens to have the right sign has not learned the effect either.
            refuted = chosen in contrary or (bool(good) and set(good) <= set(contrary))
            title = f"More {name} appears to {VERBS[-expected][:-1]} {output}, against the stated sign"
            yield Finding("problem" if refuted else "warning", title, text, remedy, excite=True)
        else:
            title = f"{'Cooling appears to warm' if expected < 0 else 'Heating appears to cool'} {output}"
            rerun = Rerun(signs={name if o == 0 else f"{name}:{output}": "+" if expected > 0 else "-"})
            yield Finding("warning", title, text, "Only the names suggest a sign. If it is right, state it.", rerun)
    elif sign:
        yield Finding("note", f"More {name} {VERBS[sign]} {output}", says)
    else:
        title = f"{name} has hardly any effect within the horizon"
        yield Finding("warning", title, says, "Try a longer horizon.", Rerun(horizon=LONGER * own.horizon))

    if split := next(((a, b) for a, b in combinations(good, 2) if good[a].opposes(good[b], i, o)), None):
        text = f"{' and '.join(split)} predict about equally well, and respond to it in opposite ways."
        title = f"Good models disagree on what {name} does to {output}"
        yield Finding("warning" if stated else "problem", title, text, remedy, excite=True)


def _sign_by_name(name: str, output: str) -> int:
    """The sign that the names suggest, or 0. A setpoint or a supply temperature works the other way for cooling."""
    if not _TEMPERATURE.search(output) or _NO_POWER.search(name):
        return 0
    return bool(_HEATS.search(name)) - bool(_COOLS.search(name))
