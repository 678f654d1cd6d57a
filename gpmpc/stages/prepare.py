"""All that happens before the first job: checking the config, claiming the folder and writing the specs."""

from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from gpmpc.config.experiment import Experiment, read_experiment
from gpmpc.config.parts import build, own_traceback
from gpmpc.config.run import RunConfig
from gpmpc.errors import InputError, suggest
from gpmpc.files import write_text
from gpmpc.stages.folder import claim_folder, take_subfolders
from gpmpc.stages.job import job_ledger
from gpmpc.stages.plan import Job, experiment_folder, plan_jobs, spell_specs
from gpmpc.stages.spec import SPEC, review_mark


@dataclass(frozen=True)
class Prepared:
    jobs: dict[Path, Job]
    lock: FileLock


def prepare(run: RunConfig, root: Path) -> Prepared:
    experiments = read_experiments(run)
    jobs = plan_jobs(experiments, root)
    lock = claim_folder(root)
    try:
        take_subfolders(experiment_folder(root, experiment.name) for experiment in experiments)
        _refuse_results_as_inputs(jobs)
        _write_specs(experiments, jobs, root)
    except BaseException:
        lock.release()  # a notebook keeps the traceback, and with it the lock
        raise
    return Prepared(jobs, lock)


def read_experiments(run: RunConfig) -> list[Experiment]:
    experiments = [read_experiment(Path(path), run.methods, run.seeds) for path in run.experiments]
    for label in run.methods or ():
        if not any(label in experiment.labels for experiment in experiments):
            known = (name for experiment in experiments for name in experiment.file.only or experiment.file.methods)
            raise InputError(f"methods: none of the experiments runs '{label}'. {suggest(label, known)}")
    return [experiment for experiment in experiments if experiment.labels]


def _refuse_results_as_inputs(jobs: dict[Path, Job]) -> None:
    folders = {folder.resolve() for folder in jobs}
    for path in {path for job in jobs.values() for path in job.inputs}:
        if (folder := path.resolve().parent) in folders:
            job_ledger(folder).refuse_inputs([path])


def _write_specs(experiments: list[Experiment], jobs: dict[Path, Job], root: Path) -> None:
    specs = {folder: spec for folder, spec in spell_specs(jobs).items() if not _holds(folder / SPEC, spec)}
    for experiment in experiments:
        # Only where something changed, because a check may read weather.
        if any(folder.is_relative_to(experiment_folder(root, experiment.name)) for folder in specs):
            _check_plant(experiment)
    for folder in jobs:
        if folder in specs:
            write_text(folder / SPEC, specs[folder])
        review_mark(folder)


def _holds(path: Path, text: str) -> bool:
    return path.exists() and path.read_bytes() == text.encode()


def _check_plant(experiment: Experiment) -> None:
    checked = []
    for point in experiment.points:
        horizon = max(method.horizon for method in point.methods.values())
        if (point.plant, horizon) not in checked:
            checked.append((point.plant, horizon))
            try:
                build(point.plant, experiment.seeds[0]).check(horizon)
            except InputError as error:
                raise InputError(f"{experiment.name}: {error}") from None
            except Exception as error:
                raise InputError(f"{experiment.name}: the plant fails.\n{own_traceback(error).rstrip()}") from None
