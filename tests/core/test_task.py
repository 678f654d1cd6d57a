import numpy as np
import pytest

from gpmpc.errors import InputError
from gpmpc.problem.task import make_task


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"input_lower": [0, 2]}, r"input_lower is above input_upper at index \(0, 0, 1\)"),
        ({"input_upper": np.inf}, "input_upper must hold finite numbers"),
        ({"output_lower": np.nan}, "output_lower must hold numbers"),
        ({"price": [1, 2, 3]}, r"price has shape \(3,\)"),
        ({"input_weight": -1}, "input_weight must be at least 0"),
        ({"rate": -1}, "rate must be at least 0"),
        ({"rate_weight": np.inf}, "rate_weight must hold finite numbers"),
        ({"rates": 1}, "no 'rates'"),
    ],
)
def test_a_senseless_task_is_refused_by_name(changes, message):
    with pytest.raises(InputError, match=message):
        make_task(**{"inputs": 2, "outputs": 1, "input_lower": 0, "input_upper": 1} | changes)
