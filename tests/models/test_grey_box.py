"""The grey box on networks whose parameters are known, simulated by SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import cont2discrete

import gpmpc
from gpmpc.errors import InputError
from gpmpc.logs.log import Log, Signals
from gpmpc.models.state_space.curves import delivered
from gpmpc.models.state_space.grey_box.model import GreyBox
from gpmpc.models.state_space.grey_box.zones import links_of, outside_of
from gpmpc.problem.dynamics import Linearisation

# By zone, in kWh/K and kW/K.
AIR, MASS, EMITTER = np.array([[0.8, 0.5], [6.0, 3.0], [1.2, 0.6]])
TO_MASS, TO_EMITTER, WINDOWS, WALLS = np.array([[0.7, 0.4], [0.4, 0.3], [0.08, 0.03], [0.04, 0.03]])
BETWEEN = 0.1
LOSS = WINDOWS + 1 / (1 / TO_MASS + 1 / WALLS)


def network(zones):
    """F and G of dx/dt = F x + G [heats, outside, sun], by the hour."""
    size = 3 * zones
    flows = np.zeros((size, size + zones + 2))
    edges = [(0, 3, BETWEEN)] * (zones > 1)
    for z in range(zones):
        air, mass, emitter = range(3 * z, 3 * z + 3)
        edges += [(air, mass, TO_MASS[z]), (air, emitter, TO_EMITTER[z])]
        flows[[air, mass], -2] = WINDOWS[z], WALLS[z]
        flows[[air, mass], [air, mass]] -= WINDOWS[z], WALLS[z]
        flows[emitter, size + z], flows[air, -1] = 1.0, 0.002
    for a, b, conductance in edges:
        flows[np.ix_([a, b], [a, b])] += conductance * np.array([[-1, 1], [1, -1]])
    return np.hsplit(flows / np.column_stack([AIR, MASS, EMITTER])[:zones].reshape(-1, 1), [size])


def record(zones=1, rows=1000, thermostat=False, seed=0):
    """Half-hourly. The thermostat acts within a step, and the log has its mean, as a meter would."""
    random, (f, g), hours = np.random.default_rng(seed), network(zones), np.arange(rows) / 2
    a, b = cont2discrete((f, g, np.eye(len(f)), 0), 0.1)[:2]
    outside = 3 + 4 * np.sin(hours / 24 * 2 * np.pi) + 6 * np.sin(hours / 31) + random.normal(0, 0.5, rows)
    sun = (
        300
        * np.maximum(np.sin(hours / 24 * 2 * np.pi + 0.5), 0)
        * random.uniform(0.2, 1, rows // 48 + 1).repeat(48)[:rows]
    )
    steps = (random.uniform(0, 1.8, (rows // 6 + 1, zones)) * 17 * LOSS[:zones]).repeat(6, axis=0)
    state, outputs, heats = np.full(3 * zones, 20.0), np.empty((rows, zones)), np.zeros((rows, zones))
    for k in range(rows):
        outputs[k] = state[::3] + random.normal(0, 0.02, zones)
        state[::3] += random.normal(0, 0.1 if thermostat else 0.01, zones)
        for _ in range(5):
            heat = np.clip(2 + 3 * (20 - state[::3]), 0, 5) if thermostat else steps[k]
            state = a @ state + b @ np.r_[heat, outside[k], sun[k]]
            heats[k] += heat / 5
    inputs = ("heat", "heat_2")[:zones]
    signals = Signals(("room", "room_2")[:zones], inputs, ("weather", "sun"), 1800.0, dict.fromkeys(inputs, "kW"))
    return Log(signals, 3600 * hours, outputs[None], heats[None], np.column_stack([outside, sun])[None])


def fit(log, **settings):
    return gpmpc.fit(log, "grey_box", forecast=True, **{"outside": "weather", "harmonics": 0} | settings)


def step_responses(model, log, steps=48):
    """(inputs, steps, outputs)"""
    width = len(log.signals.inputs)
    past, inputs = model.pasts(log, 0, np.full(width + 1, 100)), np.eye(width + 1, width)[:, None].repeat(steps, axis=1)
    outputs = model.predict(0, past, inputs, np.zeros((width + 1, steps, 2)))
    return outputs[:-1] - outputs[-1]


def true_step_responses(zones, steps=48):
    f, g = network(zones)
    held = [cont2discrete((f, g, np.eye(len(f)), 0), (step + 1) / 2)[1] for step in range(steps)]
    return np.array(held)[:, ::3, :zones].transpose(2, 0, 1)


@pytest.mark.parametrize("zones", [1, 2])
def test_recovers_a_known_network(zones):
    model = fit(log := record(zones))
    chosen, true = model.chosen, np.sort(-1 / np.linalg.eigvals(network(zones)[0]).real)[::-1]
    assert (chosen["heat_loss_unit"], chosen["capacity_unit"]) == ("kW/K", "kW·h/K")
    assert chosen["heat_loss"] == pytest.approx(LOSS[:zones].sum(), rel=0.05)
    assert chosen["capacity"] == pytest.approx((AIR + MASS + EMITTER)[:zones].sum(), rel=0.1)
    np.testing.assert_allclose(chosen["time_constants_h"][:zones], true[:zones], rtol=0.1)
    np.testing.assert_allclose(chosen["time_constants_h"], true, rtol=0.35)
    np.testing.assert_allclose(step_responses(model, log), true_step_responses(zones), rtol=0.05, atol=0.05)


def test_acts_on_pairs_inputs_that_are_out_of_order():
    log = record(2)
    swapped = replace(log, signals=replace(log.signals, inputs=("heat_2", "heat")), inputs=log.inputs[..., ::-1])
    chosen = fit(swapped, acts_on={"heat": "room", "heat_2": ["room_2"]}).chosen
    assert chosen["heat_loss_by_input"] == pytest.approx({"heat": LOSS[0], "heat_2": LOSS[1]}, rel=0.1)


@pytest.mark.parametrize("thermostat", [False, True], ids=["steps", "thermostat"])
@pytest.mark.parametrize("sign", [1, -1], ids=["heating", "cooling"])
def test_finds_which_way_an_input_acts(sign, thermostat):
    log = record(thermostat=thermostat)
    log = replace(log, outputs=20 + sign * (log.outputs - 20), disturbances=20 + sign * (log.disturbances - 20))
    model = fit(log)
    assert (sign * step_responses(model, log) > 0).all()
    assert model.chosen["heat_loss"] == pytest.approx(LOSS[0], rel=0.15)


@pytest.mark.parametrize("fault", ["spikes", "coarse"])
def test_a_poor_sensor_leaves_the_response(fault):
    log = record()
    spikes = 3.0 * (np.random.default_rng(1).random(log.outputs.shape) < 0.02)
    model = fit(replace(log, outputs=log.outputs - spikes if fault == "spikes" else np.round(2 * log.outputs) / 2))
    np.testing.assert_allclose(step_responses(model, log), true_step_responses(1), rtol=0.1, atol=0.1)


def test_inputs_may_differ_in_their_units():
    log, units = record(2), {"heat": "kW", "heat_2": "W"}
    chosen = fit(replace(log, signals=replace(log.signals, units=units), inputs=log.inputs * [1, 1000])).chosen
    assert "heat_loss" not in chosen
    assert chosen["heat_loss_by_input"] == pytest.approx({"heat": LOSS[0], "heat_2": 1000 * LOSS[1]}, rel=0.1)


def test_a_stated_sign_holds_against_the_log():
    log = record(rows=300)
    assert (step_responses(fit(log, signs={"heat": -1}), log) <= 0).all()


def test_the_figures_follow_the_unit_of_the_input():
    log = record(rows=300)
    watts = replace(log, signals=replace(log.signals, units={}), inputs=1000 * log.inputs)
    chosen = fit(watts).chosen
    assert chosen["heat_loss"] == pytest.approx(1000 * fit(log).chosen["heat_loss"], rel=0.01)
    assert chosen["heat_loss_unit"] == "(unit of heat)/K"


@pytest.mark.parametrize(
    ("names", "found"),
    [
        (("sun", "T_ext"), "T_ext"),
        (("Ps", "Ta"), "Ta"),
        (("outside_air", "wet_bulb"), "outside_air"),
        (("outdoor_co2", "dry_bulb_temp", "outdoor_relative_humidity"), "dry_bulb_temp"),
        (("Outdoor temperature (°C)",), "Outdoor temperature (°C)"),
        (("outside", "ambient"), None),
        (("load", "a"), None),
    ],
)
def test_the_outdoor_temperature_is_found_by_its_name(names, found):
    assert outside_of(None, Signals(("room",), ("heat",), names, 3600.0)) == found


@pytest.mark.parametrize(
    ("inputs", "links"), [("a", [[1, 1]]), ("ab", [[1, 0], [0, 1]]), ("abc", [[1, 0], [0, 1], [1, 1]])]
)
def test_inputs_act_on_outputs_in_their_order(inputs, links):
    np.testing.assert_array_equal(links_of({}, Signals(("x", "y"), tuple(inputs), (), 3600.0)), links)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"outside": "wether"}, "outside: .*'wether'.*weather"),
        ({"acts_on": {"heta": "room"}}, "acts_on: .*'heta'.*heat"),
        ({"acts_on": {"heat": "rom"}}, "acts_on: .*'rom'.*room"),
        ({"acts_on": {"heat": []}}, "acts_on: 'heat' needs"),
    ],
)
def test_a_wrong_name_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        fit(record(rows=100), **settings)


def test_auto_passes_its_settings_on_and_is_saved_whatever_type_the_step_has(monkeypatch, tmp_path):
    monkeypatch.setattr("gpmpc.models.auto.model.CANDIDATES", {"grey_box": GreyBox})
    log = record(2, rows=400)
    log = replace(log, signals=replace(log.signals, step_seconds=np.float64(1800)), inputs=log.inputs[..., ::-1].copy())
    model = gpmpc.fit(log, outside="weather", acts_on={"heat": "room_2", "heat_2": "room"}, signs={"heat": 1})
    gpmpc.save_model(model, tmp_path / "model.npz")
    losses = gpmpc.load_model(tmp_path / "model.npz").chosen["heat_loss_by_input"]
    assert [losses["heat_2"], losses["heat"]] == pytest.approx(LOSS, rel=0.3)


@pytest.mark.parametrize("slope", [0.0, 0.025, -0.02])
def test_it_finds_a_cop_that_follows_the_weather(slope):
    heated = record()
    outside = heated.disturbances[..., :1]
    log = replace(heated, inputs=heated.inputs / (1 + slope * (outside - outside.mean())))
    model = fit(log)
    assert model.chosen.get("efficiency_by_degree", {"heat": 0})["heat"] == pytest.approx(slope, rel=0.15)

    def gain(weather, level):
        inputs, disturbances = np.zeros((2, 24, 1)), np.tile([outside.mean() + weather, 0.0], (2, 24, 1))
        inputs[1] = level
        return np.diff(model.predict(0, model.pasts(log, 0, np.full(2, 100)), inputs, disturbances)[:, -1, 0]) / level

    assert gain(-15, 1) / gain(0, 1) == pytest.approx(1 - 15 * slope, abs=0.05)
    assert gain(-15, 5) == pytest.approx(gain(-15, 1), rel=1e-4)


VALVES = {
    "quick": (lambda opening: np.sqrt(opening), lambda share: share**2),
    "equal_percentage": (lambda opening: (30**opening - 1) / 29, lambda share: np.log1p(29 * share) / np.log(30)),
}


def through_valve(name):
    log = record()
    return replace(log, inputs=VALVES[name][1](log.inputs / log.inputs.max()))


@pytest.mark.parametrize("name", VALVES)
def test_finds_the_curve_of_a_valve_and_keeps_it_in_a_file(name, tmp_path):
    model = fit(log := through_valve(name))
    np.testing.assert_allclose(model.chosen["curve"]["heat"], VALVES[name][0](np.array([0.25, 0.5, 0.75])), atol=0.06)
    gpmpc.save_model(model, tmp_path / "model.npz")
    loaded = gpmpc.load_model(tmp_path / "model.npz")
    assert not loaded.affine
    np.testing.assert_array_equal(step_responses(loaded, log), step_responses(model, log))


@pytest.mark.parametrize("thermostat", [False, True])
def test_invents_no_curve_and_no_dead_time(thermostat):
    model = fit(record(thermostat=thermostat))
    assert model.affine and not {"curve", "delays"} & set(model.chosen)


def test_a_curves_slopes_and_curvature_are_those_of_its_predictions():
    model = fit(log := through_valve("quick"))
    past, weather, plan = model.pasts(log, 0, np.array([100])), np.zeros((1, 6, 2)), np.linspace(0.1, 0.6, 6)
    model.linearise(past, plan[None, :, None], weather, result := Linearisation.zeros(1, 6, 1, 1))
    above, at, below = (
        np.hstack([model.predict(0, past, (plan + size * unit)[None, :, None], weather)[0] for unit in np.eye(6)])
        for size in (1e-3, 0, -1e-3)
    )
    np.testing.assert_allclose(result.sensitivity[0], (above - below) / 2e-3, atol=1e-4)
    np.testing.assert_allclose(result.curvature[0], (above - 2 * at + below) / 1e-6, atol=1e-3)


def test_a_plan_opens_a_valve_whose_first_turn_gives_less_than_it_costs():
    model = fit(log := through_valve("equal_percentage"), horizon=12)
    full = step_responses(model, log, 12)[0, -1, 0]  # what one step fully open adds up to within the horizon
    lower = log.outputs[0, -1, 0] + 3
    goal = gpmpc.Goal(
        bounds={"heat": (0, 1), "room": (lower, None)}, price={"heat": 0.4 * full}, violation_price={"room": 1}
    )
    readings = [log.outputs[0, -1, 0], *log.disturbances[0, -1]]
    forecast = dict(zip(("weather", "sun"), log.disturbances[0, -12:].T, strict=True))
    assert gpmpc.LiveController(model, goal).step(readings, log.time[-1], forecast=forecast).inputs["heat"] > 0.9


def test_finds_a_dead_time():
    log = record()
    model = fit(replace(log, inputs=np.roll(log.inputs, -3, axis=1)).rows(slice(-3)))
    assert model.chosen["delays"] == {"heat": 3}
    expected = np.r_[np.zeros(3), true_step_responses(1, 9)[0, :, 0]]
    np.testing.assert_allclose(step_responses(model, log, 12)[0, :, 0], expected, atol=0.05)


def test_beyond_the_logged_openings_a_curve_goes_straight_on():
    curves = np.array([[0.0, 0.5, 0.0, 0.0, 0.0, 0.2, 0.7]])
    heats = delivered(curves, np.array([[0.0], [0.499], [0.5], [0.75], [1.0]]))[:, 0]
    np.testing.assert_allclose(heats[[0, 2]], [0.0, 0.5], atol=1e-12)
    np.testing.assert_allclose(np.diff(heats[2:]) / 0.25, (heats[2] - heats[1]) / 1e-3, rtol=1e-2)
