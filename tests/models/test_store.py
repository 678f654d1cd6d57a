import json
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest

from gpmpc.control.live import LiveController
from gpmpc.errors import InputError
from gpmpc.evaluation.validation import predict_horizons
from gpmpc.models.store import FORMAT_VERSION, load_model, save_model
from gpmpc.registry import BUILT_IN

KEPT = Path(__file__).with_name("format_1")
predictions = runpy.run_path(str(KEPT / "make.py"))["predictions"]
every_first_model = pytest.mark.parametrize(
    "name", [name for name in BUILT_IN["model"] if (KEPT / f"{name}.npz").exists()]
)


def rewrite(path, name="arx", without=None, **header):
    with np.load(KEPT / f"{name}.npz") as archive:
        arrays = {key: archive[key] for key in archive if key != without}
    np.savez(path, **arrays | {"gpmpc": json.dumps(json.loads(str(arrays["gpmpc"])) | header)})


@every_first_model
def test_a_file_of_the_first_format_predicts_what_it_did(name):
    expected = json.loads((KEPT / f"{name}.json").read_text())
    np.testing.assert_allclose(predictions(load_model(KEPT / f"{name}.npz")), expected, rtol=1e-7)


def test_a_file_of_the_first_format_keeps_its_forecaster(tmp_path):
    save_model(load_model(KEPT / "own_forecaster.npz"), tmp_path / "again.npz")
    found = predict_horizons(load_model(tmp_path / "again.npz"), runpy.run_path(str(KEPT / "make.py"))["room"](), 290)
    np.testing.assert_allclose(found.outputs, json.loads((KEPT / "own_forecaster.json").read_text()), rtol=1e-7)


def test_a_controller_of_the_first_format_goes_on_as_it_did():
    controller = LiveController.load(KEPT / "controller.npz")
    actions = [controller.step([22.3 + 0.1 * step, 0.2]) for step in range(4)]
    actions.append(controller.step([22.8, 0.1], 3600.0 * 309))
    expected = json.loads((KEPT / "controller.json").read_text())
    np.testing.assert_allclose(
        [action.inputs["heat"] for action in actions], expected, atol=0.01
    )  # offset correction differs


def test_a_controller_of_the_first_format_takes_a_rate_from_its_last_input():
    controller = LiveController.load(KEPT / "controller.npz")
    last = controller.plan["heat"][0]
    controller.change(rate={"heat": 0.01}, reference={"air": 50 if last < 1 else -50})
    assert abs(controller.step([22.3, 0.2]).inputs["heat"] - last) == pytest.approx(0.01, abs=1e-5)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "cannot be read"),
        (lambda path: path.write_text("time,room\n"), "not a gpmpc model"),
        (lambda path: path.write_bytes(pickle.dumps({})), "not a gpmpc model"),
        (lambda path: np.savez(path, A=np.eye(2)), "not a gpmpc model"),
        (lambda path: rewrite(path, format=FORMAT_VERSION + 1), "Upgrade gpmpc"),
        (lambda path: rewrite(path, model="unheard_of"), "no model 'unheard_of'"),
        (lambda path: rewrite(path, model=["arx"]), "no model"),
        (lambda path: rewrite(path, model="gp"), "damaged"),
        (lambda path: rewrite(path, signals=3), "damaged"),
        (lambda path: rewrite(path, without="input_scale"), "damaged"),
    ],
)
def test_a_foreign_or_newer_file_is_refused_by_name(tmp_path, write, cause):
    write(path := tmp_path / "mine.npz")
    with pytest.raises(InputError, match=rf"mine\.npz: .*{cause}"):
        load_model(path)


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.999])
def test_a_file_cut_short_is_refused_by_name(tmp_path, share):
    whole = (KEPT / "arx.npz").read_bytes()
    (path := tmp_path / "mine.npz").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(InputError, match=r"mine\.npz: .*cut short"):
        load_model(path)


def test_a_flipped_byte_is_refused_or_changes_nothing(tmp_path):
    whole, path = (KEPT / "arx.npz").read_bytes(), tmp_path / "mine.npz"
    expected = predictions(load_model(KEPT / "arx.npz"))
    for place in range(0, len(whole), len(whole) // 300):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :])
        try:
            model = load_model(path)
        except InputError as error:
            assert "mine.npz" in str(error)
        else:
            np.testing.assert_array_equal(predictions(model), expected)
