"""Beside stage 4: a study, which looks at an experiment's methods in a way of its own."""

from pathlib import Path

from gpmpc.config.parts import Part, build
from gpmpc.evaluation.studies.base import Case
from gpmpc.stages.job import Outcome, read_outcome
from gpmpc.stages.simulate import Entry, load_entrant
from gpmpc.stages.storage import load_log, load_object


def study(prefix: str, seed: int, data: str, plant: Part, study: Part, entries: dict[str, Entry]) -> Outcome:
    case = Case(
        plant=build(plant, seed),
        training=load_log(f"{data}.training.parquet"),
        validation={split: load_log(f"{data}.{split}.parquet") for split in read_outcome(data).facts["splits"]},
        scenario=load_object(f"{data}.scenario.pickle"),
        entrant=lambda label: load_entrant(entries[label]),
    )
    outcome = Outcome()
    with outcome.catching():
        outcome.tables = build(study).run(case)
    outcome.tables["studies"] = [{"study": Path(study["name"]).name, **outcome.status}]
    return outcome
