"""The jobs as the rules see them."""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gpmpc.config.run import EXPERIMENTS, RunConfig, read_run
from gpmpc.files import write_text
from gpmpc.stages.folder import REPORT_FILES, REPORT_JOB, Reports, claim_folder
from gpmpc.stages.job import check_job, read_outcome, start_afresh
from gpmpc.stages.ledger import PRIVATE, WRITTEN
from gpmpc.stages.sources import PACKAGE
from gpmpc.stages.spec import SPEC, is_done

_BASE_MEMORY_MB, _MEMORY_MB_PER_DEVICE = 1000, 1
_SAVED = REPORT_JOB / "jobs.json"


class Schedule:
    """The main process checks the config and plans. A job on a cluster only reads what that one decided."""

    def __init__(self, files: Sequence[Path], overrides: dict[str, Any], main_process: bool, dry_run: bool) -> None:
        run = read_run(files, overrides)
        self.root = Path(run.output)
        self.due: set[Path] = set()
        """The folders of the jobs that have something to do, whatever the jobs before them do."""
        self._inputs: set[Path] = set()
        self._spec_root = Path()
        if main_process and not is_finished(run, Path()):
            self.jobs = self._plan(run, dry_run)
        else:
            self.jobs = json.loads((self.root / _SAVED).read_bytes())["jobs"]
            self._lock = claim_folder(self.root) if main_process and not dry_run else None
        # Jobs must run the very code that was hashed, whether or not it is installed.
        paths = [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]
        if "site-packages" not in Path(__file__).parts:
            os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))

    def _plan(self, run: RunConfig, dry_run: bool) -> dict[str, dict[str, Any]]:
        from gpmpc.stages.prepare import Plan

        fingerprint, plan = _fingerprint(run), Plan(run, self.root)
        jobs = {
            str(folder): {
                **{name: getattr(spec, name) for name in ("stage", "digest", "names", "endings")},
                "needs": list(spec.needs),
                "threads": plan.jobs[folder].threads,
                "mem_mb": _BASE_MEMORY_MB + _MEMORY_MB_PER_DEVICE * plan.jobs[folder].devices,
            }
            for folder, spec in plan.specs.items()
        }
        if dry_run:
            self._scratch = TemporaryDirectory(prefix="gpmpc-")
            self._spec_root = Path(self._scratch.name)
            for folder, spec in plan.specs.items():
                write_text(self._spec_root / folder / SPEC, spec.text)
        else:
            self._lock = claim_folder(self.root)
            plan.write()
            write_text(self.root / _SAVED, json.dumps({"fingerprint": fingerprint, "jobs": jobs}))
        self.due, self._inputs = plan.due, plan.inputs
        return jobs

    def spec(self, folder: str) -> str:
        return str(self._spec_root / folder / SPEC)

    def reads(self, folder: str, ending: str) -> list[str]:
        """The files with this ending of the jobs that this one builds on."""
        needs = [need for need in self.jobs[folder]["needs"] if ending in self.jobs[need]["endings"]]
        return [f"{need}/{name}.{ending}" for need in needs for name in self.jobs[need]["names"]]

    def ledgers(self, *stages: str) -> list[str]:
        """The last file of each job of these stages."""
        return [f"{folder}/{WRITTEN}" for folder, job in self.jobs.items() if job["stage"] in stages]

    def layouts(self, stage: str) -> list["Layout"]:
        """The stage's jobs, grouped by the names of their files. The largest group comes first."""
        groups = defaultdict(list)
        for folder, job in self.jobs.items():
            if job["stage"] == stage:
                groups[tuple(job["names"]), tuple(job["endings"])].append(folder)
        pattern = str(self.root / "data" / "{experiment}" / stage / "{label}" / "{block}")
        found = [Layout(self, pattern, folders, *files) for files, folders in groups.items()]
        return sorted(found, key=lambda layout: -len(layout.folders)) or [Layout(self, pattern, [], (), ())]

    def begin(self, running: Iterable[str], forced: bool) -> None:
        """Refuse, before the first of these jobs, a run that would lose anything but its own unchanged results."""
        folders = set(running) & set(self.jobs)
        if str(self.root / REPORT_JOB) in folders:
            Reports.of_run(self.root, self._inputs).check()
        for folder, job in self.jobs.items():
            check_job(Path(folder), job["names"], job["endings"])
        for folder in folders if forced else ():
            start_afresh(Path(folder))

    def is_result(self, path: Path) -> bool:
        reports = [self.root / "reports" / name for name in REPORT_FILES]
        return str(path.parent).removesuffix(f"/{PRIVATE}") in self.jobs or path in reports

    def is_reported(self) -> bool:
        report = self.jobs[str(self.root / REPORT_JOB)]
        return is_done(self.root / REPORT_JOB, report["digest"], report["needs"])


@dataclass(frozen=True)
class Layout:
    """Jobs whose files have the same names. A rule's outputs cannot vary with its wildcards, so each has its rule."""

    schedule: Schedule
    pattern: str
    folders: list[str]
    names: tuple[str, ...]
    endings: tuple[str, ...]

    def file(self, name: str) -> str:
        return f"{self.pattern}/{name}"

    def files(self, ending: str) -> list[str]:
        return [self.file(f"{name}.{ending}") for name in self.names if ending in self.endings]

    def folder(self, wildcards: Any) -> str:
        return self.pattern.format_map(wildcards)

    def reads(self, ending: str) -> Callable[[Any], list[str]]:
        return lambda wildcards: self.schedule.reads(self.folder(wildcards), ending)

    def lookup(self, field: str) -> Callable[[Any], int]:
        return lambda wildcards: self.schedule.jobs[self.folder(wildcards)][field]

    @property
    def constraint(self) -> str:
        """For the wildcard `experiment`: it looks ahead, so that the rule matches the folders of these jobs alone."""
        places = "|".join(re.escape("/".join(Path(folder).parts[-4:])) for folder in self.folders)
        return rf"(?=(?:{places})/|[^/]+$)[^/]+"


def is_finished(run: RunConfig, working_folder: Path) -> bool:
    """Whether all jobs are known to be done, without the second that planning takes."""
    try:
        saved = json.loads((working_folder / run.output / _SAVED).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return False
    if not saved.get("fingerprint") or saved["fingerprint"] != _fingerprint(run):
        return False
    return all(
        (working_folder / folder / SPEC).exists()
        and is_done(working_folder / folder, job["digest"], [working_folder / need for need in job["needs"]])
        for folder, job in saved["jobs"].items()
    )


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
