"""Objections to controlling with a model, and what the models say about the inputs' signs."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gpmpc.errors import InputError, suggest
from gpmpc.evaluation.comparison import Finding
from gpmpc.evaluation.diagnosis.clock import clock_findings
from gpmpc.evaluation.diagnosis.excitation import excitation_findings
from gpmpc.evaluation.diagnosis.responses import NEGLIGIBLE, Behaviour
from gpmpc.logs.log import Log, Signals

Signs = dict[tuple[int, int], int]
"""+1 or −1, by the index of an input and of an output."""

RUNAWAY = 3.0  # drift above which a model is taken to be unstable
_VERBS = {1: "raises", -1: "lowers"}
_COOLS, _HEATS = re.compile("cool|chill", re.I), re.compile("heat|boiler|radiator", re.I)
_TEMPERATURE, _SETPOINT = re.compile("temp|room|zone", re.I), re.compile("temp|set|sp$", re.I)


def log_findings(training: Log) -> list[Finding]:
    """What stands in the way of control whatever the model."""
    return excitation_findings(training) + clock_findings(training)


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


def objections(behaviour: Behaviour, signals: Signals, signs: Signs) -> list[str]:
    """Why a model should not control, judged on the training log alone."""
    found = []
    if not (behaviour.drift < RUNAWAY and np.isfinite(behaviour.responses).all()):
        found.append("it runs away in long simulations")
    elif not (np.abs(behaviour.effects) > NEGLIGIBLE).any():
        found.append("it hardly responds to any input")
    for (i, o), sign in signs.items():
        if behaviour.contradicts(i, o, sign):
            found.append(f"it says that more {signals.inputs[i]} {_VERBS[-sign]} {signals.outputs[o]}")
    return found


def sign_findings(
    models: Mapping[str, Behaviour], credible: Sequence[str], signals: Signals, signs: Signs
) -> list[Finding]:
    """What each input does by the first `credible` model, and whether that agrees with the others and with the user."""
    own = models[credible[0]]
    findings: list[Finding] = []
    for i in range(len(signals.inputs)):
        strongest = int(np.nan_to_num(np.abs(own.effects[i, own.horizon - 1])).argmax())
        for o in sorted({strongest} | {output for source, output in signs if source == i}):
            if any(model.responses[i, :, o].any() for model in models.values()):
                findings += _pair_findings(models, credible, signals, (i, o), signs.get((i, o), 0))
    return findings


def _pair_findings(
    models: Mapping[str, Behaviour], credible: Sequence[str], signals: Signals, pair: tuple[int, int], stated: int
) -> Iterator[Finding]:
    (i, o), chosen, own = pair, credible[0], models[credible[0]]
    name, output, sign = signals.inputs[i], signals.outputs[o], int(own.signs[pair])
    response = own.responses[i, own.horizon - 1, o]
    says = f"By {chosen}, one unit more of {name} changes {output} by {response:+.3g} in {own.horizon} steps."
    option = shlex.quote(name if o == 0 else f"{name}:{output}")
    remedy = "Check the clocks, log the loads that the input reacts to, or step it at random."
    if not stated:
        remedy += f" State the sign that you know with --sign {option}=+ or --sign {option}=-."

    expected = stated or _sign_by_name(name, output)
    if contrary := [label for label, model in models.items() if model.contradicts(i, o, expected)]:
        title = f"More {name} appears to {_VERBS[-expected][:-1]} {output}, against the stated sign"
        if not stated:
            title = f"{'Cooling appears to warm' if expected < 0 else 'Heating appears to cool'} {output}"
        text = f"More {name} {_VERBS[-expected]} it by {', '.join(contrary)}. {says}"
        yield Finding("problem" if chosen in contrary else "warning", title, text, remedy)
    elif sign:
        yield Finding("note", f"More {name} {_VERBS[sign]} {output}", says)
    else:
        yield Finding("warning", f"{name} has hardly any effect within the horizon", says, "Try a longer horizon.")

    raising, lowering = ([label for label in credible if models[label].signs[pair] == side] for side in (1, -1))
    if raising and lowering:
        text = f"It raises it by {', '.join(raising)}, and lowers it by {', '.join(lowering)}."
        title = f"Good models disagree on what {name} does to {output}"
        yield Finding("warning" if stated else "problem", title, text, remedy)


def _sign_by_name(name: str, output: str) -> int:
    """The sign that the names suggest, or 0. A setpoint or a supply temperature works the other way for cooling."""
    if not _TEMPERATURE.search(output) or _SETPOINT.search(name):
        return 0
    return bool(_HEATS.search(name)) - bool(_COOLS.search(name))
