import re
import tomllib

import pytest
import yaml

from gpmpc.cli import main
from gpmpc.config.document import read_document
from gpmpc.config.experiment import read_experiment
from gpmpc.config.run import EXPERIMENTS, HOME, RunConfig, built_in_experiments, read_run
from gpmpc.config.schema import ExperimentFile, MethodEntry, SweepEntry
from gpmpc.errors import InputError
from gpmpc.evaluation.sight import Sight
from gpmpc.stages.prepare import read_experiments


def test_scalars_are_read_as_meant(tmp_path):
    (tmp_path / "a.yaml").write_text("a: [1e-6, 1.0e6, 18:00, off, no, 010, 01-08, 2017-01-08, true, ~, '3']")
    expected = [1e-6, 1e6, "18:00", "off", "no", 10, "01-08", "2017-01-08", True, None, "3"]
    assert read_document(tmp_path / "a.yaml").values["a"] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("horizn: 4\nmethods: {oracle: }", "horizn: unknown key. Did you mean 'horizon'?"),
        ("sight: {delay: true}\nmethods: {oracle: }", "sight.delay: unknown key. Did you mean 'delayed'?"),
        ("methods: {oracle: {forcast: true}}", "methods.oracle.forcast: unknown key. Did you mean 'forecast'?"),
        ("methods: {oracle: {controller: {iteration: 3}}}", "controller.iteration: unknown key. Did you mean 'iter"),
        ("methods: {oracle: {controller: {iterations: 0}}}", "controller.iterations: should be greater than 0"),
        ("methods: {oracle: {horizon: true}}", "methods.oracle.horizon: should be a number"),
        ("methods: {oracle: {horizon: 18:00}}", "methods.oracle.horizon: should be a valid integer"),
        ("methods: {oracel: }", "Did you mean 'oracle'?"),
        ("methods: {a: {model: persistance}}", "Did you mean 'persistence'?"),
        ("methods: {../up: {controller: oracle}}", "a name starts with a letter or digit"),
        ("methods: {'a; touch b': {controller: oracle}}", "a name starts with a letter or digit"),
        ("methods:\n  oracle:\n  oracle:", "line 6: not valid YAML: 'oracle' is given twice"),
        ("methods: {oracle: ", "not valid YAML"),
        ("methods: {oracle: \n", "not valid YAML"),
        ("methods:\n\toracle:", r"in '\toracle:'"),
        ("methods: {persistence: {controller: primal_dual}}", "takes only a OneStepModel"),
        ("methods: {oracle: , a: {model_from: oracle}}", "'oracle' fits no model of its own"),
        ("methods: {a: {model: mine.py:Shrinkin}}", "Did you mean 'Shrinking'?"),
        ("methods: {a: {model: mine.py:Constant}}", "must be a subclass of gpmpc.models.base.Model"),
        ("methods: {a: {model: yours.py:A}}", "there is no file"),
        ("methods: {oracle: }\nonly: [orakle]", "only: there is no method 'orakle'. Did you mean 'oracle'?"),
        ("methods: {oracle: }\nsweep: {m: {set: plant.mas, values: [1]}}", "plant.mas: unknown key. Did you mean"),
        ("methods: {oracle: }\nsweep: {m: {set: plant.mass, values: [1, -1]}}", "plant.mass: should be greater"),
        ("methods: {oracle: }\nsweep: {horizon: {set: horizon, values: [1]}}", "already have such a column"),
        ("methods: {oracle: }\nextends: trial.yaml", "leads back to this file"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(experiment, text, message):
    with pytest.raises(InputError, match=rf"trial\.yaml.*{re.escape(message)}"):
        read_experiment(experiment(text))


def test_a_file_lists_only_its_differences_and_paths_are_relative_to_their_own_file(experiment, tmp_path):
    experiment("methods: {oracle: , a: {model: {name: mine.py:Shrinking, factor: 0.1}}, b: {model_from: a}}")
    (child := tmp_path / "sub" / "child.yaml").parent.mkdir()
    child.write_text("extends: ../trial.yaml\nplant: {mass: 0.2}\nonly: [b]\nmethods: {rule_based: }")
    read = read_experiment(child)
    assert read.labels == ("b", "rule_based")
    assert read.points[0].plant["settings"] == {"steps": 20, "episodes": 4, "episode_steps": 5, "mass": 0.2}
    assert read.points[0].methods["b"].model["name"] == f"{tmp_path / 'mine.py'}:Shrinking"

    child.write_text("extends: ../trial.yaml\nplant: tcl")
    assert read_experiment(child).points[0].plant["settings"] == {}


def test_a_plugin_that_cannot_be_imported_shows_its_own_line(experiment, tmp_path):
    (tmp_path / "broken.py").write_text("x = 1\ny = x / 0\n")
    with pytest.raises(InputError, match=r'(?s)broken\.py", line 2.*ZeroDivisionError') as raised:
        read_experiment(experiment("methods: {a: {model: broken.py:A}}"))
    assert "parts.py" not in str(raised.value)


def test_a_plugin_cannot_replace_a_library(experiment, tmp_path):
    (tmp_path / "random.py").write_text("")
    with pytest.raises(InputError, match="Rename it"):
        read_experiment(experiment("methods: {a: {model: random.py:A}}"))


def test_a_narrowed_config_keeps_only_what_it_names_and_the_oracle(experiment, tmp_path):
    experiment("methods: {oracle: , rule_based: , persistence: }")
    experiment("methods: {oracle: }", name="other")
    (config := tmp_path / "config.yaml").write_text("experiments: [trial.yaml, other.yaml]")
    (only,) = read_experiments(read_run([config], {"methods": "persistence", "seeds": "3"}))
    assert (only.name, only.labels, only.seeds) == ("trial", ("oracle", "persistence"), (0, 1, 2))
    for overrides, message in [
        ({"methods": "rule_base"}, "Did you mean 'rule_based'"),
        ({"experiments": "pendulm"}, "Did you mean 'pendulum'"),
        ({"seed": 2}, "Did you mean 'seeds'"),
        ({"output": "../elsewhere"}, "output"),
    ]:
        with pytest.raises(InputError, match=message):
            read_experiments(read_run([config], overrides))


@pytest.mark.parametrize("name", built_in_experiments())
def test_built_in_experiments_are_valid(name):
    assert read_experiment(EXPERIMENTS / f"{name}.yaml").based_on == name


def test_the_manual_lists_exactly_the_keys_of_the_schema():
    documented = re.findall(r"^\| `(\w+)` \|", (HOME / "docs/configuration.md").read_text(), re.MULTILINE)
    schemas = (RunConfig, ExperimentFile, MethodEntry, Sight, SweepEntry)
    assert sorted(documented) == sorted(name for schema in schemas for name in schema.model_fields)


def test_listed_settings_are_valid_yaml(capsys):
    assert main(["settings", "pendulum"]) == 0
    assert yaml.safe_load(capsys.readouterr().out)["mass"] == 0.15


def test_the_conda_environment_has_the_dependencies_of_the_package():
    *conda, pip = yaml.safe_load((HOME / "environment.yml").read_text())["dependencies"]
    project = tomllib.loads((HOME / "pyproject.toml").read_text())["project"]
    expected = {*project["dependencies"], f"python{project['requires-python']}", "pip", "--editable .[simulators]"}
    assert {name.replace("-base", "") for name in [*conda, *pip["pip"]]} == expected


def test_a_weight_of_zero_is_not_taken_for_a_missing_one(experiment):
    path = experiment("terminal_weight: 7\nmethods: {oracle: {terminal_weight: 0}, hindsight: }")
    methods = read_experiment(path).points[0].methods
    assert (methods["oracle"].terminal_weight, methods["hindsight"].terminal_weight) == (0, 7)


@pytest.fixture
def read_with(experiment, tmp_path):
    """Reads these methods, after a class `Own` with this base and body has joined the plug-ins."""

    def read(base, body, methods="{own: {model: arx, controller: mine.py:Own}}"):
        with (tmp_path / "mine.py").open("a") as file:
            file.write(f"class Own({base}):\n {body}\n")
        return read_experiment(experiment(f"methods: {methods}"))

    return read


def test_needs_model_may_be_true_for_any_model(read_with):
    assert read_with("Constant", "needs_model = True").labels == ("own",)
    with pytest.raises(InputError, match="needs a model"):
        read_with("Constant", "needs_model = True", "{own: {controller: mine.py:Own}}")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("needs_model = 'arx'", "Own.needs_model must be True, None or a class of models, not 'arx'"),
        ("needs_model = Constant", "Own.needs_model must be"),
        ("needs_model = (Shrinking, Blank)", "takes only a Shrinking or Blank"),
        ("reads_plant = 'no'", "must be True or False"),
        ("class Settings: level = 1", "Own.Settings must be a subclass of gpmpc.settings.Settings"),
    ],
)
def test_a_controller_s_wrong_declaration_is_named(read_with, body, message):
    with pytest.raises(InputError, match=message):
        read_with("Constant", body)


def test_a_study_s_settings_must_have_those_of_all_studies(read_with):
    with pytest.raises(InputError, match=r"subclass of Study\.Settings"):
        read_with("Fragile", "Settings = settings.Settings", "{rule_based: }\nstudies: {'mine.py:Own': }")


def test_a_run_s_methods_keep_the_reference(experiment):
    methods = "methods: {oracle: , rule_based: , arx: }"
    assert read_experiment(experiment(methods), ("arx",)).labels == ("oracle", "arx")
    assert read_experiment(experiment(f"{methods}\nreference: rule_based"), ("arx",)).labels == ("rule_based", "arx")


@pytest.mark.parametrize(
    ("label", "message"), [("orcale", "Did you mean 'oracle'"), ("arx", "no controller"), ("oracle", "left out")]
)
def test_a_named_reference_must_run_in_closed_loop(experiment, label, message):
    path = experiment(f"methods: {{oracle: , arx: {{controller: }}}}\nonly: [arx]\nreference: {label}")
    with pytest.raises(InputError, match=f"reference: .*{message}"):
        read_experiment(path)


def test_a_stored_sweep_whose_name_a_newer_column_took_still_opens(experiment):
    found = read_experiment(experiment("methods: {oracle: }\nsweep: {input: {set: plant.max_torque, values: [1, 2]}}"))
    assert [point.columns for point in found.points] == [{"swept_input": 1}, {"swept_input": 2}]
    assert [point.plant["settings"]["max_torque"] for point in found.points] == [1, 2]
