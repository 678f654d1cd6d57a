"""The jobs as the rules see them."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpmpc.config.run import read_run
from gpmpc.stages.job import DONE, REPORT_JOB, read_outcome, write_text

_BASE_MEMORY_MB, _MEMORY_MB_PER_DEVICE = 1000, 1


class Schedule:
    """The main process checks the config and plans. A job on a cluster only reads what that one decided."""

    def __init__(self, config_files: Sequence[Path], overrides: dict[str, Any], main_process: bool) -> None:
        run = read_run(config_files, overrides)
        self.root = Path(run.output)
        saved = self.root / REPORT_JOB / "jobs.json"
        if main_process:
            from gpmpc.stages.prepare import prepare

            self._prepared = prepare(run, self.root)  # holds the folder's lock
            jobs = {
                str(folder): {
                    "stage": job.stage,
                    "needs": sorted(str(need / DONE) for need in job.needs),
                    "threads": job.threads,
                    "mem_mb": _BASE_MEMORY_MB + _MEMORY_MB_PER_DEVICE * job.devices,
                }
                for folder, job in self._prepared.jobs.items()
            }
            write_text(saved, json.dumps(jobs))
        self._jobs = json.loads(saved.read_bytes())
        # Jobs must run the very code that was hashed, whether or not it is installed.
        paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
        if "site-packages" not in Path(__file__).parts:
            os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))

    def file(self, stage: str, name: str) -> str:
        """The pattern of a file in the folder of a stage's jobs."""
        return str(self.root / "data" / "{experiment}" / stage / "{label}" / "{block}" / name)

    def report_file(self, name: str) -> str:
        return str(self.root / REPORT_JOB / name)

    def lookup(self, stage: str, field: str) -> Any:
        """A function from a job's wildcards to its `needs`, `threads` or `mem_mb`."""
        return lambda wildcards: self._jobs[self.file(stage, "").format_map(wildcards)][field]

    def results(self, *stages: str) -> list[str]:
        """The last file of each job of these stages, or else of all before the report."""
        chosen = [folder for folder, job in self._jobs.items() if job["stage"] in stages or not stages]
        return [str(Path(folder, DONE)) for folder in chosen if Path(folder) != self.root / REPORT_JOB]


def closing_words(root: Path) -> str:
    """The leaderboard, the methods that failed and the report's path."""
    outcome = read_outcome(str(root / REPORT_JOB / "report"))
    page = f"Report: {(root / 'reports' / 'index.html').absolute()}"
    return "\n\n".join(filter(None, [outcome.facts["leaderboard"].rstrip(), outcome.error, page]))
