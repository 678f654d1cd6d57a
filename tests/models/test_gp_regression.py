"""The GP's arithmetic, against scikit-learn, finite differences and full refits."""

import math

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from gpmpc.errors import InputError
from gpmpc.models.gp.kernel import correlations, means_and_slopes, spread_out
from gpmpc.models.gp.likelihood import Search, negative_log_likelihood
from gpmpc.models.gp.priors import quadratic_prior, relevant_columns, zero_prior
from gpmpc.models.gp.regression import GaussianProcess
from gpmpc.models.gp.stack import Stack
from gpmpc.models.gp.window import Admission

EVERYTHING = Admission(uncertainty=0.0, surprise=0.0, bias=math.inf, smoothing=0.1, purge=0, patience=0)


def hills(rows, seed=0):
    random = np.random.default_rng(seed)
    x = random.uniform(-2, 2, (rows, 3))
    return x, np.sin(2 * x[:, 0]) + 0.3 * x[:, 0] * x[:, 1] + random.normal(0, 0.05, rows)


def twin(gp, x, y):
    kernel = ConstantKernel(gp.signal_variance) * RBF(gp.lengthscales) + WhiteKernel(gp.noise_variance)
    return GaussianProcessRegressor(kernel, alpha=0, optimizer=None).fit(x, y)


def window_on_hills(points, capacity):
    x, y = hills(points)
    stack = Stack(1, 3, capacity)
    stack.fit(0, x, y, zero_prior(x), points, Search())
    return stack


def offer(stack, x, y, rule=EVERYTHING):
    for point, target in zip(x, y, strict=True):
        stack.learn(rule, point[None], np.array([[target]]))


def test_kernel_is_exact_to_rounding():
    distance = np.linspace(0, 25, 5001)
    found = correlations(distance[None].copy(), np.ones(1), np.array([[0.0], [1e200], [np.nan]]))
    np.testing.assert_allclose(found[0], np.exp(-(distance**2) / 2), rtol=2e-13)
    assert (found[1] < 1e-150).all() and np.isnan(found[2]).all()


@pytest.mark.parametrize("rows", [7, 80, 600])
def test_mean_deviation_and_likelihood_agree_with_scikit_learn(rows):
    (x, y), queries = hills(rows), 1.5 * hills(40, seed=1)[0]
    gp = GaussianProcess().fit(x, y)
    reference = twin(gp, x, y)
    np.testing.assert_allclose(gp.predict(queries), reference.predict(queries, return_std=True), atol=1e-6)
    assert gp.log_likelihood == pytest.approx(reference.log_marginal_likelihood_value_, abs=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(3))
def test_fit_is_as_likely_as_scikit_learns(seed):
    x, y = hills(80, seed)
    gp = GaussianProcess().fit(x, y)
    reference = GaussianProcessRegressor(ConstantKernel() * RBF(np.ones(3)) + WhiteKernel(0.1)).fit(x, y)
    assert gp.log_likelihood > reference.log_marginal_likelihood_value_ - 0.05
    assert gp.lengthscales[2] > 10 * gp.lengthscales[0]


def test_derivatives_agree_with_differences():
    x, y = hills(50)
    logs, given = np.array([0.1, 0.5, 1.0, -2.0]), (x.T.copy(), y, np.zeros((2, 50, 50)))
    values = [[negative_log_likelihood(logs + s * move, *given)[0] for s in (1e-5, -1e-5)] for move in np.eye(4)]
    np.testing.assert_allclose(
        negative_log_likelihood(logs, *given)[1], np.subtract(*np.transpose(values)) / 2e-5, 1e-5
    )
    stack = window_on_hills(50, 50)
    differences = [(stack.mean(0, x + move) - stack.mean(0, x - move)) / 2e-5 for move in 1e-5 * np.eye(3)]
    np.testing.assert_allclose(means_and_slopes(stack.posterior, 0, x, 3)[1].T, differences, atol=1e-6)


@pytest.mark.parametrize("pinned", [0, 25])
def test_window_matches_a_full_refit_after_thousands_of_updates(pinned):
    stack, (x, y) = window_on_hills(40, 60), hills(5000, seed=2)
    stack.window.pinned[0] = pinned
    offer(stack, x, y)
    kept = [np.concatenate([old[:pinned], new[pinned - 60 :]]) for old, new in zip(hills(40), (x, y), strict=True)]
    np.testing.assert_array_equal(stack.training_set(0)[0], kept[0])
    precision, noise_ratio, _ = stack.hyperparameters(0)
    reference = GaussianProcessRegressor(RBF(precision**-0.5), alpha=noise_ratio, optimizer=None).fit(*kept)
    np.testing.assert_allclose(stack.window.factor[0], reference.L_.T[np.triu_indices(60)], atol=1e-9)
    np.testing.assert_allclose(stack.mean(0, x[:50]), reference.predict(x[:50]), atol=1e-8)


def test_repeated_points_without_noise():
    x = np.linspace(0, 1, 20)[:, None]
    stack = Stack(1, 1, 120)
    stack.fit(0, x, np.sin(x[:, 0]), zero_prior(x), 20, Search())
    assert stack.window.noise_ratio[0] < 1e-9
    offer(stack, np.full((200, 1), 0.5), np.full(200, np.sin(0.5)))
    assert stack.mean(0, [[0.5]]) == pytest.approx(np.sin(0.5), abs=1e-5)
    repeated = np.vstack([x, np.full((200, 1), 0.5)])
    mean, deviation = GaussianProcess().fit(repeated, np.sin(repeated[:, 0])).predict(x, noise=False)
    np.testing.assert_allclose(mean, np.sin(x[:, 0]), atol=1e-3)
    assert (deviation >= 0).all()


def test_knocks_are_passed_over_but_a_lasting_change_is_not():
    stack, (x, y), rule = window_on_hills(60, 90), hills(9, seed=3), EVERYTHING._replace(patience=5)
    offer(stack, x[:3], y[:3] + 20, rule)
    assert stack.posterior.counts[0] == 60
    offer(stack, x[3:6], y[3:6] + 20, rule)
    assert stack.posterior.counts[0] == 61


def test_a_summary_of_all_rows_beats_the_subset_alone():
    (x, y), (queries, targets) = hills(5000), hills(500, seed=1)
    errors = []
    for summarise in (False, True):
        stack = Stack(1, 3, 70)
        stack.fit(0, x, y, zero_prior(x), 70, Search(), summarise=summarise)
        errors.append(np.std(stack.mean(0, queries) - targets))
    assert errors[1] < min(errors[0], 0.057)


def test_the_subset_has_no_repeats_and_finds_rare_rows():
    points = np.zeros((1, 1000))
    points[0, [17, 503]] = 5.0, -5.0
    chosen = set(spread_out(points, 900).tolist())
    assert len(chosen) == 900 and {17, 503} <= set(spread_out(points, 6).tolist())


def test_the_quadratic_prior_is_convex_and_drops_what_does_not_matter():
    x, _ = hills(300)
    y = 2 * (x[:, 0] - 0.5) ** 2 - x[:, 1] ** 2 + np.random.default_rng(1).normal(0, 0.1, 300)
    np.testing.assert_allclose(quadratic_prior(x, y).quadratic[:2], [2, 0], atol=0.2)
    assert relevant_columns(x, y).tolist() == [True, True, False]


@pytest.mark.parametrize("x, y", [([[1.0], [2.0]], [1.0]), ([[1.0], [np.nan]], [1.0, 2.0]), ([], [])])
def test_bad_data_are_refused(x, y):
    with pytest.raises(InputError):
        GaussianProcess().fit(x, y)
