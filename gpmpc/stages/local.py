"""The stages in this process, one job after the other, without Snakemake and without the page."""

import io
import json
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from gpmpc.config.run import read_run
from gpmpc.evaluation.results import Results
from gpmpc.stages.collect import collect
from gpmpc.stages.job import check_job, run_job
from gpmpc.stages.prepare import prepare
from gpmpc.stages.sources import forget_edited_modules
from gpmpc.stages.spec import SPEC, is_done


def run_experiment(
    experiment: str | Path, folder: str | Path, seeds: int | None = None, methods: Sequence[str] | None = None
) -> Results:
    """Run a built-in experiment or a file. Work that `folder` already holds is not done again."""
    forget_edited_modules()
    run = read_run(overrides={"experiments": [str(experiment)], "seeds": seeds, "methods": methods})
    prepared = prepare(run, Path(folder).absolute())
    try:
        *folders, report = prepared.jobs
        for folder in folders:
            check_job(folder)
        redone: set[Path] = set()
        for folder in folders:
            if not is_done(folder) or prepared.jobs[folder].needs & redone:
                redone.add(folder)
                with redirect_stdout(io.StringIO()):
                    run_job(folder)
        return collect(json.loads((report / SPEC).read_bytes())["cases"][0]["experiments"])
    finally:
        prepared.lock.release()
