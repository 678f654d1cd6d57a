"""Two models of your own: one in plain NumPy, and one that wraps scikit-learn."""

import numpy as np

import gpmpc


class LeastSquares(gpmpc.StepModel):
    """A linear model of the last two steps."""

    lags = gpmpc.Lags(outputs=2, inputs=1)

    def learn(self, points, changes):
        return np.linalg.lstsq(np.c_[points, np.ones(len(points))], changes)[0]

    def change(self, weights, points):
        return points @ weights[:-1] + weights[-1]


class Polynomial(gpmpc.StepModel):
    """Ridge regression on a polynomial of the last two steps."""

    class Settings(gpmpc.Settings):
        degree: int = 2
        """Of the polynomial."""
        alpha: float | None = None
        """The ridge penalty. None = tuned."""

    lags = gpmpc.Lags(outputs=2, inputs=1)
    candidates = {"alpha": (0.01, 1.0, 100.0)}  # noqa: RUF012

    def learn(self, points, changes):
        from sklearn.linear_model import Ridge
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import PolynomialFeatures, StandardScaler

        steps = StandardScaler(), PolynomialFeatures(self.settings.degree), Ridge(self.settings.alpha)
        return make_pipeline(*steps).fit(points, changes)
