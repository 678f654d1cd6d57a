"""The jobs as the rules see them."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from gpmpc.config.run import EXPERIMENTS, RunConfig, read_run
from gpmpc.files import write_text
from gpmpc.stages.folder import REPORT_JOB, Reports, claim_folder
from gpmpc.stages.job import check_job, read_outcome
from gpmpc.stages.sources import PACKAGE
from gpmpc.stages.spec import DONE, SET_ASIDE, is_done, spec_digest

_BASE_MEMORY_MB, _MEMORY_MB_PER_DEVICE = 1000, 1
_SAVED = REPORT_JOB / "jobs.json"


class Schedule:
    """The main process checks the config and plans. A job on a cluster only reads what that one decided."""

    def __init__(self, config_files: Sequence[Path], overrides: dict[str, Any], main_process: bool) -> None:
        run = read_run(config_files, overrides)
        self.root = Path(run.output)
        self._inputs: set[Path] = set()
        if main_process:
            self._lock = claim_folder(self.root) if is_finished(run, Path()) else self._plan(run)
        self._jobs = json.loads((self.root / _SAVED).read_bytes())["jobs"]
        # Jobs must run the very code that was hashed, whether or not it is installed.
        paths = [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]
        if "site-packages" not in Path(__file__).parts:
            os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))

    def _plan(self, run: RunConfig) -> FileLock:
        from gpmpc.stages.prepare import prepare

        fingerprint, prepared = _fingerprint(run), prepare(run, self.root)
        self._inputs = {path for job in prepared.jobs.values() for path in job.inputs}
        jobs = {
            str(folder): {
                "stage": job.stage,
                "needs": sorted(str(need / DONE) for need in job.needs),
                "threads": job.threads,
                "mem_mb": _BASE_MEMORY_MB + _MEMORY_MB_PER_DEVICE * job.devices,
                "spec": spec_digest(folder),
            }
            for folder, job in prepared.jobs.items()
        }
        write_text(self.root / _SAVED, json.dumps({"fingerprint": fingerprint, "jobs": jobs}))
        return prepared.lock

    def check(self, reporting: bool) -> None:
        """Refuse, before the first job, a run that would lose anything but its own unchanged results."""
        if reporting:
            Reports.of_run(self.root, self._inputs).check()
        for folder in self._jobs:
            check_job(Path(folder))

    def start_afresh(self) -> None:
        """Let each job that runs do all its cases, and not only those that failed."""
        for folder in self._jobs:
            Path(folder, SET_ASIDE).unlink(missing_ok=True)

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


def is_finished(run: RunConfig, working_folder: Path) -> bool:
    """Whether all jobs are known to be done, without the second that planning takes."""
    try:
        saved = json.loads((working_folder / run.output / _SAVED).read_bytes())
        if not saved.get("fingerprint") or saved["fingerprint"] != _fingerprint(run):
            return False
        specs = {working_folder / folder: job["spec"] for folder, job in saved["jobs"].items()}
        if not all(spec_digest(folder) == spec and is_done(folder) for folder, spec in specs.items()):
            return False
        *others, report = ((folder / DONE).stat().st_mtime_ns for folder in specs)
        return report >= max(others)
    except (FileNotFoundError, json.JSONDecodeError):
        return False


def _fingerprint(run: RunConfig) -> str | None:
    """Of all that a plan of built-in experiments depends on. Only planning can tell which files a user's own read."""
    if any(Path(path).parent != EXPERIMENTS for path in run.experiments):
        return None
    files = sorted(path for folder in (PACKAGE, EXPERIMENTS) for path in folder.rglob("[!.]*"))
    contents = (bytes(path) + path.read_bytes() for path in files if path.suffix != ".pyc" and path.is_file())
    return hashlib.sha256(ascii(run).encode() + b"".join(contents)).hexdigest()


def closing_words(root: Path) -> str:
    """The leaderboard, the methods that failed and the report's path."""
    outcome = read_outcome(str(root / REPORT_JOB / "report"))
    page = f"Report: {(root / 'reports' / 'index.html').absolute()}"
    return "\n\n".join(filter(None, [outcome.facts["leaderboard"].rstrip(), outcome.error, page]))
