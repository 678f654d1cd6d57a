import numpy as np
from scipy.integrate import solve_ivp

from gpmpc.plants.pendulum import Pendulum


def test_a_step_follows_the_differential_equation():
    mass, length, friction, torque, pulse = 0.15, 0.5, 0.1, 0.3, -0.5

    def rates(_, state):
        return state[1], 9.81 / length * np.sin(state[0]) + (torque + pulse - friction * state[1]) / (mass * length**2)

    exact = solve_ivp(rates, (0, 0.1), [0.8, -1.0], rtol=1e-10).y[:, -1]
    stepped = Pendulum().advance(np.array([[0.8, -1.0]]), np.array([[torque]]), np.array([[pulse]]))[0]
    np.testing.assert_allclose(stepped, exact, atol=1e-3)
