"""The stages in this process, one job after the other, without Snakemake and without the page."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from gpmpc.config.run import read_run
from gpmpc.evaluation.results import Results
from gpmpc.stages.collect import collect
from gpmpc.stages.folder import claim_folder
from gpmpc.stages.job import check_job, run_job
from gpmpc.stages.prepare import Plan
from gpmpc.stages.sources import forget_edited_modules


def run_experiment(
    experiment: str | Path, folder: str | Path, seeds: int | None = None, methods: Sequence[str] | None = None
) -> Results:
    """Run a built-in experiment or a file. Work that `folder` already holds is not done again."""
    forget_edited_modules()
    run = read_run(overrides={"experiments": [str(experiment)], "seeds": seeds, "methods": methods})
    plan = Plan(run, root := Path(folder).absolute())
    *jobs, (_, report) = plan.specs.items()
    lock = claim_folder(root)
    try:
        plan.write()
        for folder, spec in jobs:
            check_job(folder, spec.names, spec.endings)
        with redirect_stdout(io.StringIO()):
            for folder, _ in jobs:
                run_job(folder)
        return collect(report.cases[0]["experiments"])
    finally:
        lock.release()  # a notebook keeps the traceback, and with it the lock
