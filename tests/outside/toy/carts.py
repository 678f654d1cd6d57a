import gymnasium
import numpy as np


class Cart(gymnasium.Env):
    """x ← growth x + u, in a corridor from −1 to 1. It is paid for lasting, or else for being near 0.3."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1, 1), np.float64)
    action_space = gymnasium.spaces.Box(-0.4, 0.4, (1,), np.float64)

    def __init__(self, growth=1.1, pay="lasting"):
        self.growth, self.pay = growth, pay

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-0.1, 0.1, (1, 1))
        return self.x, {}

    def step(self, action):
        self.x = self.growth * self.x + action
        rewards = {"lasting": 1.0, "near": -3 * (self.x.item() - 0.3) ** 2 - 0.5 * action.item() ** 2, "nothing": 0.0}
        rewards["leaving"] = 100.0 * (abs(self.x.item()) > 1) - 0.1
        return self.x, rewards[self.pay], abs(self.x.item()) > 1, False, {}
