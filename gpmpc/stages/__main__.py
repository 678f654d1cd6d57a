"""What each rule runs: `python -m gpmpc.stages ORDER`."""

import gc
import os
import sys
from pathlib import Path

from gpmpc.errors import exit_on_mistake


def main(order: Path) -> None:
    # Before NumPy loads: results must not depend on the cores, and idle BLAS threads would only spin.
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    from gpmpc.settings import Settings
    from gpmpc.stages.job import run_job

    Settings.model_config["use_attribute_docstrings"] = False  # finding them is slow, and no job shows them
    run_job(order.parent)
    gc.freeze()  # spares the collection at exit, which takes as long as a small job


if __name__ == "__main__":
    with exit_on_mistake():
        main(Path(sys.argv[1]))
