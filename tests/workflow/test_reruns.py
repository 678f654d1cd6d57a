"""A second run replaces only its own unchanged results, mends those that are damaged, and tries failures again."""

import os
import shutil
import time
from pathlib import Path

import pandas as pd
import pytest

from gpmpc.errors import InputError
from gpmpc.stages.local import run_experiment

FLAKY = "methods: {mine: {model: mine.py:Flaky, controller: mine.py:Constant}}"
FITS = "data/trial/identify/mine/0"
SNAKEFILE = Path(__file__).parents[2] / "Snakefile"


@pytest.fixture
def fits(tmp_path):
    """The seeds that were fitted since the last look."""

    def seeds():
        noted = tmp_path / "fits"
        found = set(noted.read_text()) if noted.exists() else set()
        noted.unlink(missing_ok=True)
        return set(map(int, found))

    return seeds


@pytest.fixture
def finished(experiment, tmp_path, fits):
    run_experiment(experiment(FLAKY), tmp_path)
    assert fits() == {0, 1}
    return tmp_path / "trial.yaml"


@pytest.fixture
def start(python, tmp_path):
    def run(program, *more):
        path = tmp_path / "trial.yaml"
        if program == "gpmpc":
            return python("gpmpc", "run", path, "--out", tmp_path, *more)
        return python("snakemake", *more, "-s", SNAKEFILE, "-c1", "--config", f"experiments={path}", cwd=tmp_path)

    return run


def test_only_the_failed_cases_are_tried_again(experiment, tmp_path, fits):
    def statuses():
        tables = run_experiment(experiment(FLAKY), tmp_path).tables
        assert list(tables["validation"].groupby("seed").status.first()) == list(tables["closed_loop"].status)
        return list(tables["closed_loop"].status), fits()

    (tmp_path / "down").touch()
    assert statuses() == (["ok", "failed"], {0, 1})
    assert statuses() == (["ok", "failed"], {1})
    (tmp_path / "down").unlink()
    assert statuses() == (["ok", "ok"], {1})
    assert statuses() == (["ok", "ok"], set())


@pytest.mark.parametrize(("error", "again"), [(ConnectionError, {0, 1}), (InputError, set())])
def test_a_selection_score_is_tried_again_unless_it_was_refused(experiment, tmp_path, fits, monkeypatch, error, again):
    def fail(*_):
        raise error("no score")

    monkeypatch.setattr("gpmpc.stages.identify.assess", fail)
    for expected in ({0, 1}, again):
        assert list(run_experiment(experiment(FLAKY), tmp_path).tables["selection"].status) == ["failed"] * 2
        assert fits() == expected


def test_both_commands_try_failures_again_and_keep_an_edited_report(experiment, tmp_path, fits, start):
    def outcome(*command):
        status = start(*command).returncode
        return status, list(pd.read_csv(tmp_path / "reports/tables/closed_loop.csv").status), fits()

    experiment(FLAKY)
    (tmp_path / "down").touch()
    assert outcome("gpmpc") == (1, ["ok", "failed"], {0, 1})
    assert outcome("gpmpc") == (1, ["ok", "failed"], {1})
    assert outcome("snakemake", "identify", "--forcerun") == (0, ["ok", "failed"], {0, 1})
    (tmp_path / "down").unlink()

    table = tmp_path / "reports/tables/validation.csv"
    table.write_text(edited := table.read_text() + "my note\n")
    for command in (["gpmpc"], ["snakemake", "--forceall"]):
        refused = start(*command)
        assert (refused.returncode, fits(), table.read_text()) == (2, set(), edited)
        assert refused.stdout.splitlines()[-1].startswith(f"Error: {table} has changed")
    table.unlink()
    assert outcome("snakemake") == (0, ["ok", "ok"], {1})


def test_an_edit_made_while_the_jobs_run_is_kept(experiment, tmp_path, start):
    experiment(FLAKY)
    assert start("gpmpc").returncode == 0
    page = tmp_path / "reports/index.html"
    with (tmp_path / "mine.py").open("a") as file:
        file.write(f"Flaky.identify = lambda *_: Path({str(page)!r}).write_text('mine')")
    assert start("snakemake").returncode == 2
    assert page.read_text() == "mine"
    assert (tmp_path / "reports/tables/validation.csv").exists()


@pytest.mark.parametrize("name", ["seed1.model.npz", "seed1.json", "seed2.model.npz"])
@pytest.mark.parametrize("content", [b"mine", b"PK\x03\x04 a small archive PK\x05\x06" + bytes(18)])
def test_a_file_saved_over_or_before_a_result_is_kept(finished, tmp_path, fits, name, content):
    (path := tmp_path / FITS / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name} (has changed|was not written)"):
        run_experiment(finished, tmp_path, seeds=3)
    assert (fits(), path.read_bytes()) == (set(), content)
    path.unlink()
    (notes := tmp_path / FITS / "seed1.notes.txt").write_text("mine")
    run_experiment(finished, tmp_path, seeds=3)
    assert notes.read_text() == "mine"


@pytest.mark.parametrize(
    "name",
    [
        *(f"{FITS}/{name}" for name in ("seed0.model.npz", "seed0.json", "spec.json", ".gpmpc/written")),
        *(f"data/trial/generate/plant/0/seed0.{ending}" for ending in ("scenario.pickle", "training.parquet")),
    ],
)
@pytest.mark.parametrize("kept", [0, 40])
def test_a_file_that_was_cut_short_is_made_again(finished, tmp_path, name, kept):
    expected = run_experiment(finished, tmp_path).tables["closed_loop"].cost
    os.truncate(tmp_path / name, kept)
    finished.write_text(finished.read_text() + "\nterminal_weight: 2")  # so that the files are read
    pd.testing.assert_series_equal(run_experiment(finished, tmp_path).tables["closed_loop"].cost, expected)


def test_a_result_of_the_same_run_is_no_input_to_it(finished, experiment, tmp_path):
    with (tmp_path / "mine.py").open("a") as file:
        file.write("class Reading(Flaky):\n class Settings(Flaky.Settings):\n  start: Path")
    (tmp_path / "link.npz").symlink_to(model := tmp_path / FITS / "seed0.model.npz")
    before, text = model.read_bytes(), FLAKY.replace("mine.py:Flaky", "{name: mine.py:Reading, start: link.npz}")
    with pytest.raises(InputError, match="both an input and a result"):
        run_experiment(experiment(text), tmp_path)
    run_experiment(experiment(text, name="other"), tmp_path)
    assert model.read_bytes() == before


@pytest.mark.parametrize("edited", [False, True])
def test_the_jobs_of_version_0_1_are_replaced_unless_edited_since(finished, tmp_path, fits, edited):
    for spec in list(tmp_path.glob("data/*/*/*/*/spec.json")):
        shutil.rmtree(spec.with_name(".gpmpc"))
        spec.rename(spec.with_name("order.json"))
        spec.with_name("done").write_text("a digest\nseed0.json")
    if edited:
        os.utime(tmp_path / FITS / "seed0.json", (time.time() + 1,) * 2)
        with pytest.raises(InputError, match=r"seed0\.json has changed"):
            run_experiment(finished, tmp_path)
    else:
        run_experiment(finished, tmp_path)
        assert not [*tmp_path.rglob("order.json"), *tmp_path.rglob("done")]
    assert fits() == (set() if edited else {0, 1})


def test_an_edited_module_is_run_anew_within_one_process(experiment, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine.py").rename(module := tmp_path / "edited_in_a_notebook.py")
    path = experiment(f"methods: {{mine: {{controller: '{module.stem}:Constant'}}}}")

    def torques():
        return set(run_experiment(path, tmp_path).trajectories("trial", "mine")["input:torque"])

    assert torques() == {0}
    module.write_text(module.read_text().replace("level: float = 0.0", "level: float = 0.125"))
    assert torques() == {0.125}
