"""What the methods and measures are, and what the run was made with."""

import json

import pandas as pd
import yaml

from gpmpc.report.document import Block, Passage, Section
from gpmpc.report.sections.run import Run
from gpmpc.report.standings import marked
from gpmpc.report.tables import Cell, Column, Table

_YAML: dict = {"sort_keys": False, "allow_unicode": True, "default_flow_style": None, "width": 110}
_AGREES = {True: Cell("yes", tone="holds"), False: Cell("no", tone="fails")}


def method_and_provenance(run: Run, *terms: Passage) -> Section:
    """`terms` explain what other sections measure."""
    references = {board.base: board for board in run.all_boards if board.has_reference}
    yardsticks = {label: board for board in run.all_boards for label in board.yardsticks.values()}
    filled = {key.partition(":")[0] for board in run.all_boards for key in board.table.dropna(axis=1, how="all")}
    cheapest = not all(board.has_reference for board in run.all_boards)
    measures = Passage("measures", {"against": yardsticks | references, "cheapest": cheapest, "filled": filled})
    configs = {
        # Through JSON, so that paths and tuples become the text and lists of an experiment file.
        each.name: (each.seeds, yaml.safe_dump(json.loads(json.dumps(each.config, default=str)), **_YAML))
        for each in run.experiments
    }
    made_with = [
        *_agreement(run.agreement),
        *environment(run.results.provenance),
        Passage("configs", {"configs": configs}),
    ]
    parts = [
        Section("methods", "Methods", blocks=[_methods(run)]),
        Section("measures", "Measures", blocks=[measures, *terms]),
        Section("provenance", "Provenance", blocks=made_with),
    ]
    return Section("method", "Method and provenance", parts=parts)


def environment(provenance: dict[str, str]) -> list[Block]:
    columns = [Column("item", "Item", style="name"), Column("value", "Value", style="prose")]
    data = pd.DataFrame(provenance.items(), columns=["item", "value"])
    return [Table("provenance", "Versions and hardware", data, columns)] if provenance else []


def _agreement(rows: pd.DataFrame) -> list[Block]:
    columns = [
        Column("experiment", "Experiment", style="name"),
        Column("controller", "Method", style="name"),
        Column("median", "This run", "median cost"),
        *(Column(f"published_{key}", "Published", key) for key in ("median", "min", "max")),
        Column("agrees", "Agrees", cell=lambda row: _AGREES[row["agrees"]], style="centre"),
    ]
    table = Table("agreement", "This run against the published one", rows, columns, folded=rows["agrees"].all())
    return [Passage("agreement", {"rows": rows}), *([table] if len(rows) else [])]


def _methods(run: Run) -> Table:
    """Methods with one description share a row."""
    labels: dict[str, dict[str, None]] = {}
    for experiment in run.experiments:
        for method, info in experiment.methods.items():
            labels.setdefault(info.description, {})[marked(experiment, method)] = None
    rows = [(", ".join(names), description) for description, names in labels.items()]
    columns = [Column("methods", "Method", style="prose"), Column("description", "What it is", style="prose")]
    return Table("methods", "What each method is", pd.DataFrame(rows, columns=["methods", "description"]), columns)
