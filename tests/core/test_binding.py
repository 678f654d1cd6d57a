import gc
import weakref
from copy import deepcopy

import numpy as np

from gpmpc._jit.binding import bind
from gpmpc.logs.lags import Lags, refill_vectors
from gpmpc.logs.log import Past


def newest_output():
    past, vectors = Past(*np.zeros((3, 1, 2, 1)), np.zeros(1)), np.zeros((1, 1))
    return bind(refill_vectors, past, Lags(), vectors), past.outputs, vectors


def test_a_bound_call_sees_changes_in_place_and_a_copy_sees_its_own():
    original = newest_output()
    copied = deepcopy(original)
    for value, (call, outputs, _) in enumerate([original, copied], 1):
        outputs[0, -1] = value
        call()
    assert (original[2].item(), copied[2].item()) == (1, 2)


def test_arrays_live_as_long_as_the_call_and_no_longer():
    call, _, vectors = newest_output()
    vectors = weakref.ref(vectors)
    call()
    assert vectors() is not None
    del call
    gc.collect()
    assert vectors() is None
