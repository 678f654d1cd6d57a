import numpy as np
import pytest
from sklearn.linear_model import Ridge

from gpmpc.models.ridge import Standard, fit_ridge, on_slopes, solve_ridge

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(3, [1, 10, 0.1, 5], (50, 4)), RANDOM.normal(size=(50, 2))


def test_agrees_with_scikit_learn():
    standard = Standard.of(X)
    weights = standard.in_units(fit_ridge(standard.design(X), Y, on_slopes(0.2, 5)).T)
    peer = Ridge(0.2 * len(X)).fit(X / X.std(axis=0), Y)
    np.testing.assert_allclose(weights, np.c_[peer.intercept_, peer.coef_ / X.std(axis=0)])


def test_each_target_may_read_only_its_leading_columns():
    weights = solve_ridge(X.T @ X, X.T @ Y, 3.0, leading=np.arange(4)[:, None] < [2, 3])
    for target, width in enumerate([2, 3]):
        peer = Ridge(3.0, fit_intercept=False).fit(X[:, :width], Y[:, target])
        assert weights[:, target] == pytest.approx(np.pad(peer.coef_, (0, 4 - width)))


def test_without_a_penalty_collinear_columns_share_their_weight():
    twice = X[:, [0, 0, 1]]
    np.testing.assert_allclose(fit_ridge(twice, Y[:, 0], 0.0), np.linalg.lstsq(twice, Y[:, 0])[0])
