"""A job runs again exactly when its spec changes, so these compare specs."""

import re
import shutil
import sys

import pytest

from gpmpc.config.experiment import read_experiment
from gpmpc.stages import sources
from gpmpc.stages.plan import folder_name, job_specs, plan_jobs

METHODS = """
methods:
  oracle:
  gp: {model: {points: 20}, controller: {iterations: 1}}
  borrower: {model_from: gp}
  mine: {model: mine.py:Shrinking}
"""
GP = {"identify/gp", "validate/gp", "simulate/gp", "simulate/borrower", "report"}
MINE = {"identify/mine", "validate/mine", "simulate/mine", "report"}


@pytest.fixture
def rerun_by(experiment, tmp_path, monkeypatch):
    """The jobs that a change would rerun. Sources are hashed in a copy of the package, which tests may edit."""
    copy = shutil.copytree(sources.PACKAGE, tmp_path / "copy/gpmpc", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(sources, "PACKAGE", copy)
    path = experiment(METHODS)

    def specs():
        return {folder: spec.text for folder, spec in job_specs(plan_jobs([read_experiment(path)], tmp_path)).items()}

    def compare(change):
        before = specs()
        change()
        changed = [folder for folder, spec in specs().items() if before.get(folder) != spec]
        return {"report" if folder.name == ".report" else "/".join(folder.parts[-3:-1]) for folder in changed}

    return compare


def append(path, text="\n# edited\n"):
    return lambda: path.write_text(path.read_text() + text)


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("copy/gpmpc/models/gp/kernel.py", GP),
        ("copy/gpmpc/report/templates/page.html", {"report"}),
        ("copy/gpmpc/papers/templates/passages.html", {"report"}),
        ("copy/gpmpc/papers/claims/smarra.py", {"report"}),
        ("copy/gpmpc/models/narx/model.py", set()),
        ("copy/gpmpc/registry.py", set()),
        ("mine.py", MINE),
        ("trial.yaml", set()),
    ],
)
def test_an_edit_reruns_what_depends_on_the_file(rerun_by, tmp_path, file, expected):
    assert rerun_by(append(tmp_path / file)) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("points: 20", "points: 21", GP),
        ("iterations: 1", "iterations: 2", {"simulate/gp", "report"}),
        ("  oracle:", "  rule_based:\n  oracle:", {"simulate/rule_based", "report"}),
        ("  borrower: {model_from: gp}\n", "", {"report"}),
    ],
)
def test_a_method_s_settings_rerun_that_method(rerun_by, experiment, old, new, expected):
    assert rerun_by(lambda: experiment(METHODS.replace(old, new))) == expected


def test_touching_a_file_reruns_nothing(rerun_by, tmp_path):
    assert rerun_by(lambda: [path.touch() for path in tmp_path.rglob("*.py")]) == set()


def test_lazy_imports_and_files_named_in_settings_count(rerun_by, experiment, tmp_path):
    for name in ("helper.py", "table.csv"):
        (tmp_path / name).write_text("")
    lines = "\nfrom pathlib import Path\nclass Reading(Shrinking):\n class Settings(settings.Settings):\n  table: Path"
    append(tmp_path / "mine.py", f"{lines}\n def identify(self, log):\n  import helper")()
    experiment(METHODS.replace("mine.py:Shrinking", "{name: mine.py:Reading, table: table.csv}"))
    assert rerun_by(append(tmp_path / "helper.py")) == MINE
    assert rerun_by(append(tmp_path / "table.csv")) == MINE


def test_no_name_leaves_its_folder_means_anything_to_a_shell_or_meets_another():
    names = ["..", ".", "../up", "/root", "a/b", "a\\b", "a b", "a;b", "a_b", "$(a)", "{a}", "a\n", "a." * 200]
    folders = [folder_name(name) for name in names]
    assert all(re.fullmatch(r"[\w-]{1,100}", folder) for folder in folders)
    assert len(set(folders)) == len(names)


@pytest.mark.parametrize("installed", [False, True])
def test_a_plug_in_that_is_named_by_its_module_counts_with_all_that_it_imports(
    rerun_by, experiment, tmp_path, monkeypatch, installed
):
    files = {
        "lab/__init__.py": "from lab.models import Shrinking",
        "lab/models.py": "from . import near\nimport lab.tools.far, beside\n" + (tmp_path / "mine.py").read_text(),
        **dict.fromkeys(("lab/near.py", "lab/tools/far.py", "lab/unused.py", "beside.py"), ""),
    }
    (site := tmp_path / "site").joinpath("lab/tools").mkdir(parents=True)
    for name, source in files.items():
        (site / name).write_text(source)
    monkeypatch.syspath_prepend(site)
    monkeypatch.setattr(sources, "_LIBRARIES", (*sources._LIBRARIES, *[site] * installed))
    experiment(METHODS.replace("mine.py:", "lab:"))
    counted = {name for name in files if rerun_by(append(site / name)) == MINE}
    for name in [name for name in sys.modules if name.partition(".")[0] in ("lab", "beside")]:
        del sys.modules[name]
    assert counted == set(files) - {"lab/unused.py", *["beside.py"] * installed}  # which is another library there
