"""What an experiment's models were fitted on, how long that took, and what their tuning chose."""

import json
import statistics
import textwrap
from collections import Counter
from typing import Any

import pandas as pd

from gpmpc.evaluation.results import ExperimentInfo
from gpmpc.report.sections.leaderboards import method_column, sweep_columns
from gpmpc.report.tables import Column, Table
from gpmpc.report.wording import MISSING, percent

_LONGEST = 300  # characters of one setting's value


def fits(experiment: ExperimentInfo, rows: pd.DataFrame) -> Table:
    groups = rows.rename(columns={"model": "method"}).groupby([*experiment.sweep, "method"], sort=False)
    seconds = {"fit_seconds": ("fit_seconds", "median"), "slowest": ("fit_seconds", "max")}
    data = groups.agg(**seconds, chosen=("chosen", in_a_line))
    columns = [
        *sweep_columns(experiment),
        method_column(experiment),
        Column("fit_seconds", "Fit", "median, s"),
        Column("slowest", "Fit", "slowest, s"),
        Column("chosen", "Settings that tuning chose", style="prose"),
    ]
    caption = (
        "Times include tuning, but not compiling. Where seeds or outputs differ, a number is their median and range, "
        "and anything else the commonest choice. tables/fits.csv has every seed."
    )
    return Table(f"{experiment.name}-fits", "Fit times and chosen settings", data.reset_index(), columns, caption, True)


def in_a_line(texts: pd.Series) -> str:
    """What tuning chose, from its JSON for each seed."""
    seeds = [json.loads(text) for text in texts]
    names = dict.fromkeys(name for chosen in seeds for name in chosen)
    values = {name: [chosen[name] for chosen in seeds if name in chosen] for name in names}
    return "; ".join(f"{name} {_usual(own, len(seeds))}" for name, own in values.items()) or MISSING


def _usual(values: list[Any], seeds: int) -> str:
    if len(values) < seeds:
        return f"{_usual(values, len(values))} on {len(values)} of {seeds} seeds"
    if len(set(map(_text, values))) == 1:
        return _text(values[0])
    entries = [entry for value in values for entry in (value if isinstance(value, list) and value else [value])]
    if all(type(entry) in (int, float) for entry in entries):
        return f"{_text(statistics.median_low(entries))} ({_text(min(entries))} to {_text(max(entries))})"
    ((text, count),) = Counter(map(_text, entries)).most_common(1)
    return f"{text} ({count} of {len(entries)})"


def _text(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{name}: {_text(part)}" for name, part in value.items()]
    if isinstance(value, list):
        parts = list(map(_text, value))
        value = parts[0] if len(set(parts)) == 1 else f"[{', '.join(parts)}]"
    text = f"{value:.3g}" if isinstance(value, float) else value if isinstance(value, str) else json.dumps(value)
    return textwrap.shorten(text, _LONGEST, placeholder=" …")


def saturation(experiment: ExperimentInfo, rows: pd.DataFrame) -> Table:
    shares = {"at_lower": "At its lower bound", "at_upper": "At its upper bound", "at_bound": "At either"}
    data = rows.groupby([*experiment.sweep, "input"], sort=False)[list(shares)].median().reset_index()
    columns = [
        *sweep_columns(experiment),
        Column("input", "Input", style="name"),
        *(Column(key, heading, "share of rows", percent) for key, heading in shares.items()),
    ]
    most = data["at_bound"].max()
    title = "Saturation of the training log: " + (f"up to {percent(most)} of its rows" if most else "none")
    caption = (
        "Medians over seeds. An input that rests at one bound shows a model nothing of its effect; one that switches "
        "between both shows nothing of what lies between."
    )
    return Table(f"{experiment.name}-saturation", title, data, columns, caption, folded=True)
