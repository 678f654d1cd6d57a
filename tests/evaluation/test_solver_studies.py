"""The studies of the primal-dual solver, on the true pendulum."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm

from gpmpc.control.oracles import Oracle
from gpmpc.control.primal_dual.oracle import PrimalDualOracle
from gpmpc.errors import InputError
from gpmpc.evaluation.closed_loop import Entrant, run_closed_loop
from gpmpc.evaluation.study import Case
from gpmpc.papers.studies.saddle import distance, first_problem, saddle_point, theorem_rate
from gpmpc.plants.pendulum import Pendulum
from gpmpc.registry import resolve

PLANT = Pendulum(Pendulum.Settings(steps=40, episodes=1))


def entrant(label):
    if label == "oracle":
        return Entrant(Oracle, horizon=3)
    settings = PrimalDualOracle.Settings(step_size=0.03, iterations=int(label), dual_ratio=2.0)
    return Entrant(PrimalDualOracle, settings, horizon=3)


CASE = Case(PLANT, PLANT.training_log(), {}, PLANT.scenario(), entrant)


def table(name, *methods, case=CASE, **settings):
    study = resolve("study", name)
    return pd.DataFrame(study(study.Settings(methods=methods, **settings)).run(case)[name])


def test_the_saddle_point_is_where_the_iteration_ends():
    solver, point = first_problem(CASE, "2000")
    limit = saddle_point(solver, point)
    assert solver.advance(point, 10**6, 1e-11).change < 1e-11
    np.testing.assert_allclose(limit, point, atol=1e-5)


def test_duals_count_by_the_inverse_of_their_ratio():
    solver, point = first_problem(CASE, "1")
    assert distance(solver, point, point + 1) == pytest.approx(np.sqrt(3 * (3 + 4 / 2)))


def test_the_thinned_path_is_that_of_the_controller():
    convergence, iterates = table("convergence", "500"), table("iterates", "500")
    solver, point = first_problem(CASE, "500")
    assert convergence.iteration.iloc[[0, -1]].tolist() == [1, 500] and len(convergence) < 150
    progress, last = solver.advance(point, 500), convergence.iloc[-1]
    assert (np.hypot(last.primal_change, last.dual_change), last.cost) == pytest.approx(progress[1:])
    final = iterates[iterates.iteration == 500]
    np.testing.assert_allclose(final[final.kind == "primal"].value, point[:, :3].ravel())
    np.testing.assert_allclose(final[final.kind == "dual"].value, point[:, 3:5].ravel())


def test_the_rate_is_the_largest_eigenvalue_of_the_iteration():
    solver, start = first_problem(CASE, "2000")
    limit = saddle_point(solver, start)
    moved = limit + 1e-7 * np.r_[np.zeros((1, limit.size)), np.eye(limit.size)].reshape(-1, *limit.shape)
    for point in moved:
        solver.advance(point, 1)
    largest = np.abs(np.linalg.eigvals((moved[1:] - moved[0]).reshape(limit.size, -1) / 1e-7)).max()
    row = table("convergence_rate", "2000", reduction=1e5, iterations=10**6).iloc[0]
    assert 1 - row.rate == pytest.approx(1 - largest, rel=0.2) and row.r2 > 0.95
    assert largest - 0.2 * (1 - largest) < row.bound_rate < 1


def test_the_theorems_rate_is_that_of_its_formula_on_a_nearly_linear_problem():
    plant = Pendulum(Pendulum.Settings(steps=1, episodes=1, torque_weight=0.5))
    scenario = plant.scenario()
    scenario.episode.state[:] = 0.0
    solver, point = first_problem(replace(CASE, plant=plant, scenario=scenario), "1")
    continuous = np.array([[0, 1, 0], [9.81 / 0.5, -0.1 / 0.0375, 1 / 0.0375], [0, 0, 0]])
    a, b = np.split(expm(0.1 * continuous)[:2], [2], axis=1)
    jacobian = np.kron(np.eye(3), np.c_[np.eye(2), -b]) - np.kron(np.eye(3, k=-1), np.c_[a, np.zeros(2)])
    coupling = np.sqrt(2) * np.linalg.norm(jacobian, 2)
    # The curvatures are 2, 0 and 1, so the speed's leaves ρᴾ at 1, and ‖ηεI − H‖ at 2.
    expected = np.sqrt(1 + 0.03**2 * (2 * 2 * coupling + coupling**2))
    assert theorem_rate(solver, point) - 1 == pytest.approx(expected - 1, rel=0.01)


def test_tracking_error_and_regret_vanish_at_the_batch_budget():
    rows = table("tracking", "5", "2000", period=10).set_index("iterations")
    assert rows.loc[2000, ["tracking_error", "worst_tracking_error", "regret"]].tolist() == [0, 0, 0]
    assert 0 < rows.tracking_error[5] < rows.worst_tracking_error[5] and rows.regret[5] > 0
    assert (rows.variability > 0).all()


def test_settled_is_the_sum_of_the_squared_angles_after_the_start():
    angles = run_closed_loop(PLANT, CASE.scenario, entrant("100")).outputs[0, 30:, 0]
    row = table("settled", "100").iloc[0]
    assert (row.discomfort, row.worst_discomfort) == pytest.approx((angles @ angles, max(angles**2)))


def test_iterating_on_a_snapshot_repeats_the_step_and_leaves_the_controller_alone():
    def look(controller, _):
        snapshot, gradient = controller.snapshot(), controller.problem.gradient.copy()
        snapshot.advance(snapshot.initial, 5, snapshot.settings.tolerance)
        np.testing.assert_array_equal(snapshot.initial, controller.point)
        snapshot.advance(snapshot.initial, 100)
        np.testing.assert_array_equal(controller.problem.gradient, gradient)

    observed, seen = CASE.observe(entrant("5"), PrimalDualOracle, look)
    assert len(seen) == 40
    np.testing.assert_array_equal(observed.inputs, run_closed_loop(PLANT, CASE.scenario, entrant("5")).inputs)


def test_a_run_of_one_step_has_no_variability():
    row = table("tracking", "5", case=replace(CASE, scenario=replace(CASE.scenario, steps=1))).iloc[0]
    assert row.tracking_error > 0 and np.isnan(row.variability)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [("convergence", {}, "needs a PrimalDual, which Oracle is not"), ("settled", {"after": 40}, "40 steps")],
)
def test_a_study_that_does_not_fit_says_why(name, settings, message):
    with pytest.raises(InputError, match=message):
        table(name, "oracle", **settings)
