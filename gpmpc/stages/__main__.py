"""What each rule runs: `python -m gpmpc.stages ORDER`."""

import gc
import os
import sys
from pathlib import Path

from gpmpc.errors import exit_on_mistake

# Before NumPy loads: results must not depend on the cores, and idle BLAS threads would only spin.
os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))
gc.set_threshold(100_000)  # imports make many objects and no garbage

with exit_on_mistake():
    from gpmpc.stages.job import run_job

    run_job(Path(sys.argv[1]).parent)
gc.freeze()  # spares the last collection, which takes as long as a small job
