"""Whether a run agrees with the published results.

Every report writes `tables/summary.csv`. `python -m gpmpc.report.reference reports` publishes that of a finished run.
"""

import argparse
import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd

from gpmpc.evaluation.results import ExperimentInfo, Results
from gpmpc.report.standings import standings
from gpmpc.report.tables import write_csv

PUBLISHED = Path(__file__).with_name("published.csv")
SUMMARY = Path("tables", "summary.csv")
_KEYS = ["experiment", "controller", "digest"]
_COLUMNS = [*_KEYS, "seeds", "median", "min", "max"]
_NOT_SHARED = {"studies", "methods"}
_ROUNDING = 1e-4  # the share by which another machine's arithmetic may move a cost that all seeds share


def summary(results: Results) -> pd.DataFrame:
    """Each controller's cost over the seeds, sweeps apart."""
    rows = [
        (experiment.name, method, digest(experiment, method), costs.count(), costs.median(), costs.min(), costs.max())
        for experiment in results.experiments.values()
        if not experiment.sweep
        for board in standings(results, experiment)
        for method, costs in board.costs.dropna(axis=1, how="all").items()
    ]
    return pd.DataFrame(rows, columns=_COLUMNS)


def digest(experiment: ExperimentInfo, method: str) -> str:
    """Of the settings that decide a method's cost: which other methods ran, and on how many seeds, does not."""
    shared = {key: value for key, value in experiment.config.items() if key not in _NOT_SHARED}
    settings = json.dumps([shared, experiment.config.get("methods", {}).get(method)], sort_keys=True, default=str)
    return "s" + hashlib.sha256(settings.encode()).hexdigest()[:11]  # the letter keeps it from reading as a number


def agreement(costs: pd.DataFrame) -> pd.DataFrame:
    """The rows of a `summary` that were published with the same settings, and whether each is within their range."""
    published = pd.read_csv(PUBLISHED).set_index(_KEYS).add_prefix("published_").reset_index()
    both = costs.astype(dict.fromkeys(_KEYS, str)).merge(published.astype(dict.fromkeys(_KEYS, str)), on=_KEYS)
    median, low, high = (both[key].astype(float) for key in ("median", "published_min", "published_max"))
    return both.assign(agrees=np.isclose(median, median.clip(low, high), rtol=_ROUNDING, atol=0))


def publish(reports: Path) -> None:
    costs = pd.read_csv(reports / SUMMARY)
    rounded = costs[["median", "min", "max"]].map(lambda cost: float(f"{cost:.6g}"))
    write_csv(costs.assign(**rounded), PUBLISHED)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=f"Rewrite {PUBLISHED} from a finished run.")
    parser.add_argument("reports", type=Path, help="the folder that holds the run's index.html")
    reports = parser.parse_args().reports
    if not (reports / SUMMARY).is_file():
        parser.error(f"There is no {reports / SUMMARY}.")
    publish(reports)
