"""Beside stage 4: a study, which looks at an experiment's methods in a way of its own."""

from pathlib import Path
from typing import Any

from gpmpc.config.parts import Part, build
from gpmpc.errors import InputError
from gpmpc.evaluation.study import Case, Tables
from gpmpc.stages.job import Outcome, as_json, read_outcome
from gpmpc.stages.simulate import Entry, load_entrant
from gpmpc.stages.storage import load_log, load_object


def study(
    prefix: str, seed: int, data: str, plant: Part, sight: dict[str, Any], study: Part, entries: dict[str, Entry]
) -> Outcome:
    training = load_log(f"{data}.training.parquet")
    case = Case(
        plant=build(plant, seed),
        training=training,
        validation={split: load_log(f"{data}.{split}.parquet") for split in read_outcome(data).facts["splits"]},
        scenario=load_object(f"{data}.scenario.pickle"),
        entrant=lambda label: load_entrant(entries[label], sight, training),
    )
    outcome = Outcome()
    with outcome.catching():
        outcome.tables = _checked(build(study).run(case))
    outcome.tables["studies"] = [{"study": Path(study["name"]).name, **outcome.status}]
    return outcome


def _checked(tables: Any) -> Tables:
    if not isinstance(tables, dict) or not all(
        isinstance(rows, list | tuple) and all(isinstance(row, dict) for row in rows) for rows in tables.values()
    ):
        raise InputError(f"A study's run must return {{table: [{{column: value}}, ...]}}, not {tables!r:.60}.")
    try:
        as_json(tables)
    except (AttributeError, TypeError, ValueError):
        raise InputError("A study's tables may hold only single numbers, text and truth values.") from None
    return tables
