"""`claims.csv`: the verdict of each claim on each experiment that tests it."""

from contextlib import suppress

import pandas as pd

from gpmpc.evaluation.results import ExperimentInfo, where
from gpmpc.papers.claims import henry, learning, regression, smarra
from gpmpc.papers.claims.claim import Evidence, NoEvidenceError
from gpmpc.report.standings import sweep_points

CLAIMS = [*smarra.CLAIMS, *henry.CLAIMS, *regression.CLAIMS, *learning.CLAIMS]
COLUMNS = ["id", "source", "experiment", "statement", "verdict", "estimate", "ci_low", "ci_high"]


def judge_claims(experiments: dict[str, ExperimentInfo], tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """A row for each reading of a claim, experiment and sweep point for which the methods that it needs have run."""
    verdicts = []
    for experiment in experiments.values():
        claims = [claim for claim in CLAIMS if experiment.based_on in claim.experiments]
        own = {name: rows for name, table in tables.items() if len(rows := where(table, experiment=experiment.name))}
        for point in sweep_points(experiment, *own.values()):
            evidence = Evidence({name: where(table, **point) for name, table in own.items()})
            for claim in claims:
                with suppress(NoEvidenceError):
                    verdicts.append(claim.judge(evidence) | {"experiment": experiment.name} | point)
    table = pd.DataFrame(verdicts)
    return table.reindex(columns=[*COLUMNS, *table.columns.drop(COLUMNS, errors="ignore")])
