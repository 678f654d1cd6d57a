"""Stage 5: the tables, the page and the words that end a run."""

from pathlib import Path
from typing import Any

from gpmpc.report.page import write_report
from gpmpc.report.tables import write_csv
from gpmpc.report.terminal import leaderboard
from gpmpc.stages.collect import collect
from gpmpc.stages.folder import Reports
from gpmpc.stages.job import Outcome, read_outcome


def report(prefix: str, root: str, experiments: list[dict[str, Any]]) -> Outcome:
    results = collect(experiments)
    with Reports.of_run(Path(root)).publishing() as folder:
        for name, table in results.tables.items():
            write_csv(table, folder / "tables" / f"{Path(name).name}.csv")
        write_report(results, folder)
    return Outcome(facts={"leaderboard": leaderboard(results)}, error=_failures(experiments))


def _failures(experiments: list[dict[str, Any]]) -> str:
    """The first error of each method that failed, with its seeds."""
    errors: dict[tuple[str, str], str] = {}
    seeds: dict[tuple[str, str], set[int]] = {}
    for experiment in experiments:
        for case in experiment["cases"]:
            if (outcome := read_outcome(case["prefix"])).error:
                method = experiment["info"]["name"], case["label"]
                errors.setdefault(method, (outcome.traceback or outcome.error).rstrip())
                seeds.setdefault(method, set()).add(case["seed"])
    return "\n\n".join(
        f"{label} failed in {name} (seed {', '.join(map(str, sorted(seeds[name, label])))}):\n{error}"
        for (name, label), error in errors.items()
    )
