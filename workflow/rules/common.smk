import shlex
import sys
from pathlib import Path

from gpmpc.errors import exit_on_mistake
from gpmpc.stages.schedule import Schedule

with exit_on_mistake():
    SCHEDULE = Schedule(
        [Path(file) for file in workflow.config_settings.configfiles],
        dict(workflow.config_settings.config),
        workflow.is_main_process,
    )

ENVIRONMENT = "../../environment.yml"
PYTHON = shlex.quote(sys.executable).replace("{", "{{").replace("}", "}}")
RUN_STAGE = f"GPMPC_THREADS={{threads}} {PYTHON} -P -m gpmpc.stages {{input.spec:q}} > {{log:q}} 2>&1"


wildcard_constraints:
    experiment=r"[\w-]+",
    label=r"[\w-]+",
    block=r"\d+",


def drop_rate_limit():
    """Snakemake's rate limiter leaves a ticking timer behind for each job. Only a cluster needs it."""
    if workflow.local_exec:
        workflow.scheduler.job_rate_limiter = None


def guard_results():
    """Only the ledger decides what is replaced. Snakemake would overwrite the report with a backup if its job fails."""
    jobs = list(workflow.dag.needrun_jobs())
    with exit_on_mistake():
        SCHEDULE.check(reporting=any(job.name == "write_report" for job in jobs))
    if any(workflow.dag.reason(job).forced for job in jobs):
        SCHEDULE.start_afresh()
    workflow.persistence.restore_output = lambda path: True


def stage_target(name, workers, files):
    """The inputs of a stage's target. Forcing the target forces the rules that do its work."""

    def inputs(wildcards):
        dag, target = workflow.dag, workflow.get_rule(name)
        bare_forcerun = {"--forcerun", "-R"} & set(sys.argv) and not workflow.dag_settings.forcerun
        if target in dag.forcerules or (bare_forcerun and target in dag.targetrules):
            dag.forcerules.update(workflow.get_rule(worker) for worker in workers)
        return files

    return inputs
