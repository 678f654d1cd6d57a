"""All that a comparison of models on a user's log knows: what its page and its summary are drawn from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import pandas as pd

from gpmpc._jit.arrays import Array
from gpmpc.logs.log import Log, Signals

Severity = Literal["problem", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("problem", "warning", "note")


@dataclass(frozen=True)
class Finding:
    """Something that the user should know about the log or the models. All text is plain, and may quote the user's."""

    severity: Severity
    """A `problem` stands in the way of control, a `warning` calls for care, and a `note` only informs."""
    title: str
    text: str
    remedy: str = ""


@dataclass(frozen=True)
class Recommendation:
    model: str
    forecast: bool
    """Whether it is the choice for a user who has a forecast of the disturbances."""
    path: Path
    """Where it is saved."""
    objections: tuple[str, ...] = ()
    """Why it is not fit for control; empty if it is."""


@dataclass(frozen=True)
class Trace:
    """One model's predictions of the test log, row for row (rows, outputs), with NaN where there is none."""

    ahead: Array
    """Made a whole horizon earlier."""
    free_run: Array


@dataclass(frozen=True)
class Comparison:
    name: str
    """Of the log's file."""
    signals: Signals
    horizon: int
    training_rows: int
    test: Log
    """The measurements that the models were validated on: one device."""
    validation: pd.DataFrame
    """As `validation.csv`: splits `test` and `free_run`. A failed model has `status` `failed` and an `error`."""
    selection: pd.DataFrame
    """As `selection.csv`, with `fit_for_control` and `objections` (text) for each model."""
    step_responses: pd.DataFrame
    """Columns `model`, `input`, `output`, `step` (from 1) and `response`, in output units per unit of the input."""
    traces: dict[str, Trace]
    """By model, for those that did not fail."""
    descriptions: dict[str, str]
    """One line on each model."""
    recommendations: tuple[Recommendation, ...]
    """Without a forecast and, if the log has disturbances, with one."""
    fit_for_control: bool
    verdict: str
    """One or two sentences on whether the log supports control."""
    findings: tuple[Finding, ...]
    """The gravest first."""
    provenance: dict[str, str] = field(default_factory=dict)
