"""The workflow as users start it."""

import os
import random
import re
import resource
import signal
import sys
import time

import pandas as pd
import psutil
import pytest

from gpmpc.registry import BUILT_IN
from gpmpc.stages.folder import claim_folder
from gpmpc.stages.local import run_experiment

CONTRACT = {
    "validation": "experiment model forecast seed split output horizon rmse nrmse r2 status",
    "closed_loop": "experiment controller model solver forecast seed cost excess_cost violation energy step_ms_median "
    "step_ms_p99 failed_steps status error",
    "selection": "experiment model forecast score recommended",
    "claims": "id source experiment statement verdict estimate ci_low ci_high",
}


def test_the_smoke_run_gives_the_tables_of_the_contract(smoke_run):
    tables = {name: pd.read_csv(smoke_run.folder / f"reports/tables/{name}.csv") for name in CONTRACT}
    for name, columns in CONTRACT.items():
        assert set(columns.split()) <= set(tables[name])
        assert len(tables[name])
    assert set(tables["validation"].split) == {"test", "shuffled", "free_run"}
    assert {label.removesuffix("_forecast") for label in tables["validation"].model} >= set(BUILT_IN["model"])
    assert tables["closed_loop"].excess_cost.notna().all()
    assert f"Report: {smoke_run.folder / 'reports/index.html'}" in smoke_run.output
    assert str(smoke_run.folder.parent) not in (smoke_run.folder / "reports/index.html").read_text()


def test_a_second_run_finds_nothing_to_do(smoke_run):
    again = smoke_run.snakemake()
    assert again.returncode == 0
    assert "Nothing to be done" in again.stdout


def test_forcing_a_stage_redoes_its_work_and_not_that_before_it(smoke_run):
    rules = re.findall(r"^(?:local)?rule (\w+):", smoke_run.snakemake("validate", "--forcerun", "-n").stdout, re.M)
    assert {re.sub(r"_\d+$", "", rule) for rule in rules} == {"validate_model", "validate"}


def test_snakemake_s_lint_asks_only_for_an_environment_per_rule(smoke_run):
    lints = set(re.findall(r"^ +\* (.*)", smoke_run.snakemake("--lint").stdout, re.M))
    assert lints == {"Specify a conda environment or container for each rule.:"}


def test_a_mistake_under_snakemake_is_a_short_message(smoke_run):
    refused = smoke_run.snakemake("--config", "seed=2")
    assert refused.returncode == 2
    assert refused.stdout.rstrip().endswith("Error: The command line: seed: unknown key. Did you mean 'seeds'?")


def test_a_second_run_in_one_folder_is_refused(experiment, tmp_path, python):
    with claim_folder(tmp_path):
        second = python("gpmpc", "run", experiment("methods: {rule_based: }"), "--out", tmp_path)
    assert second.returncode == 2
    assert second.stdout.startswith("Error: Another run")


def test_after_kills_and_a_full_disk_the_next_run_gives_the_same_tables(experiment, tmp_path, python):
    """It also has a method that fails, and names that a shell or Snakemake would read as code."""
    methods = "methods: {rule_based: , unlucky: {model: {name: mine.py:Shrinking, fails_on: 1}, controller: }}"
    path, out = experiment(methods, name="it's {a} $(b) é"), tmp_path / "mon dossier é"
    command = ("gpmpc", "run", path, "--out", out, "--cores", 2)
    expected = run_experiment(path, tmp_path / "reference").tables

    full = python(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000)))
    assert full.returncode == 1
    assert "Free some space" in full.stdout

    for delay in random.Random(0).choices([0.1, 0.4, 0.7, 1.0], k=2):
        running = python(*command, wait=False, start_new_session=True)
        next(line for line in running.stdout if line.startswith("total"))
        time.sleep(delay)
        os.killpg(running.pid, signal.SIGKILL)
        running.communicate()

    for _ in range(2):  # the failure shows again when nothing else is left to do
        finished = python(*command)
        assert finished.returncode == 1
        assert re.search(r'(?s)unlucky failed .*\(seed 1\).*mine\.py", line \d+.*no luck\s+Report: ', finished.stdout)
    for name, column in {"validation": "rmse", "closed_loop": "cost"}.items():
        table = pd.read_csv(out / f"reports/tables/{name}.csv")
        pd.testing.assert_series_equal(table[column], expected[name][column], rtol=1e-12)
    assert not list(out.rglob(".partial-*"))


def test_a_plant_s_refusal_is_a_short_message(experiment, tmp_path, python):
    (tmp_path / "unfit.py").write_text(
        "from gpmpc.errors import InputError\nfrom gpmpc.plants.pendulum import Pendulum\n"
        "class Unfit(Pendulum):\n def training_log(self):\n  raise InputError('Not fit to be a plant.')"
    )
    refused = python("gpmpc", "run", experiment("methods: {rule_based: }", plant="unfit.py:Unfit"), "--out", tmp_path)
    assert refused.returncode == 2
    assert refused.stdout.rstrip().endswith("Error: Not fit to be a plant.")


def test_help_imports_no_numerical_library(python):
    shown = python("gpmpc", "--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "argparse" in shown.stdout
    assert not re.search("numpy|pandas|snakemake|pydantic", shown.stdout)


FORKING = pytest.mark.skipif(sys.platform != "linux", reason="jobs are forked on Linux alone")


@pytest.fixture
def busy_run(experiment, tmp_path, python):
    """A run whose one closed loop would take minutes, and the process that works on it."""
    methods = "methods: {slow: {controller: {name: primal_dual_oracle, iterations: 1000000000, tolerance: 1e-300}}}"
    running = python("gpmpc", "run", experiment(methods), "--out", tmp_path, wait=False, start_new_session=True)
    log = tmp_path / "data/trial/simulate/slow/0/job.log"
    while not (log.exists() and log.read_text()):
        assert running.poll() is None
        time.sleep(0.05)
    served = [child for child in psutil.Process(running.pid).children(recursive=True) if "--serve" in child.cmdline()]
    (job,) = (child for child in served if child.ppid() != running.pid)
    return running, job


@FORKING
def test_a_job_that_is_killed_fails_the_run_with_the_cause(busy_run):
    running, job = busy_run
    job.kill()
    assert "ended by SIGKILL" in running.communicate(timeout=60)[0]
    assert running.returncode == 1


@FORKING
@pytest.mark.parametrize(("send", "stop"), [("killpg", "SIGINT"), ("kill", "SIGKILL")])
def test_no_fork_outlives_its_run(busy_run, send, stop):
    running, job = busy_run
    getattr(os, send)(running.pid, getattr(signal, stop))
    running.communicate(timeout=60)  # returns once all that share its output have ended
    assert not job.is_running()


SLEEPER = """
import subprocess, sys, os

class Sleeper(Constant):
    def step(self, observation):
        simulator = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"])
        print("working", os.getpid(), simulator.pid, flush=True)
        simulator.wait()
"""


@FORKING
@pytest.mark.parametrize(("send", "stop"), [("killpg", "SIGINT"), ("kill", "SIGKILL")])
def test_no_plug_in_outlives_its_run_or_shows_a_traceback(experiment, tmp_path, python, send, stop):
    with (tmp_path / "mine.py").open("a") as file:
        file.write(SLEEPER)
    path = experiment("methods: {slow: {controller: mine.py:Sleeper}}")
    running = python("gpmpc", "run", path, "--out", tmp_path, wait=False, start_new_session=True)
    log = tmp_path / "data/trial/simulate/slow/0/job.log"
    while not (found := log.exists() and re.search(r"working (\d+) (\d+)\n", log.read_text())):
        assert running.poll() is None
        time.sleep(0.05)
    family = [psutil.Process(int(pid)) for pid in found.groups()]
    getattr(os, send)(running.pid, getattr(signal, stop))
    assert "Traceback" not in running.communicate(timeout=60)[0]
    assert running.returncode == {"SIGINT": 130, "SIGKILL": -9}[stop]
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in psutil.wait_procs(family, 2)[1])


def test_a_plug_in_s_exit_handlers_run_in_every_job_that_loads_it(experiment, tmp_path, python):
    with (tmp_path / "mine.py").open("a") as file:
        file.write("import atexit\natexit.register(print, 'tidied up')")
    run = python("gpmpc", "run", experiment("methods: {mine: {model: mine.py:Shrinking}}"), "--out", tmp_path)
    assert run.returncode == 0
    assert ["tidied up" in log.read_text() for log in tmp_path.glob("data/trial/*/mine/0/job.log")] == 3 * [True]


def test_a_finished_run_answers_without_planning_until_something_changes(tmp_path, python):
    def run(*more):
        command = ("gpmpc", "run", "pendulum", "--methods", "rule_based", "--seeds", 1, "--out", tmp_path, *more)
        done = python(*command, env={"PYTHONPROFILEIMPORTTIME": "1"})
        assert done.returncode == 0, done.stdout
        assert "Report: " in done.stdout
        rules = re.findall(r"\[ ?\d+/\d+\] (simulate_method|write_report)", done.stdout)
        return set(rules), bool(re.search(r"\| +numba$", done.stdout, re.M))

    both = {"simulate_method", "write_report"}
    assert run() == (both, True)
    assert run() == (set(), False)
    (tmp_path / "reports/index.html").unlink()
    assert run()[0] == {"write_report"}
    next(tmp_path.glob("data/*/simulate/oracle/0/*.parquet")).unlink()
    assert run()[0] == both
    run_experiment("pendulum", tmp_path, seeds=2, methods=["rule_based"])  # which finishes other specs
    assert run()[0] == both
    python("gpmpc", "run", "pendulum", "--methods", "rule_based", "--seeds", 2, "--out", tmp_path, "--dry-run")
    assert run()[0] == set()
    assert run("--seeds", 2)[0] == both
