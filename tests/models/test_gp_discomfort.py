"""A learned discomfort that is told which of its arguments do not matter."""

import numpy as np
import pytest

from gpmpc.errors import InputError
from gpmpc.models.gp.discomfort import LearnedDiscomfort
from gpmpc.plants.pendulum import Pendulum


@pytest.mark.parametrize("prior", ["zero", "quadratic"])
def test_an_ignored_argument_has_no_effect_even_after_learning_online(prior):
    settings = LearnedDiscomfort.Settings(prior=prior, ignore=["speed"], online="surprising", threshold=0)
    learned = LearnedDiscomfort(settings).fit(Pendulum().training_log())
    for speed in np.linspace(-3, 3, 8):
        learned.update(np.array([[0.1 * speed, speed, 0, 0]]), np.array([0.01 * speed**2]))
    slow, fast = (learned.values(0, np.array([[0.8, speed]]))[0] for speed in (0.0, 3.0))
    assert slow == fast == pytest.approx(0.64, abs=0.1)


def test_a_misspelt_name_is_refused():
    with pytest.raises(InputError, match=r"no argument 'sped'.*speed"):
        LearnedDiscomfort(LearnedDiscomfort.Settings(ignore=["sped"])).fit(Pendulum().training_log())
