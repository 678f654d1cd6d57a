"""Time and memory per device as a fleet grows, with online learning off and on.

python benchmarks/scaling.py [--devices 100,1000] [--threads 1]
"""

import argparse
import os
import tracemalloc

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

import gpmpc
from gpmpc.control.mpc import MPC
from gpmpc.evaluation.closed_loop import Entrant, run_closed_loop
from gpmpc.plants.network import CoolingNetwork


def per_device(devices: int, online: str) -> tuple[float, float]:
    """Microseconds of the median step, and the peak kilobytes of model and controller, through four hours."""
    plant = CoolingNetwork(CoolingNetwork.Settings(devices=devices, steps=48))
    log, scenario = plant.training_log(), plant.scenario()
    tracemalloc.start()
    model = gpmpc.fit(log, "gp", forecast=True, lags=1, points=96, online=online)
    entrant = Entrant(MPC, MPC.Settings(iterations=1), model, terminal_weight=40.0, forecast=True)
    run_closed_loop(plant, scenario, entrant)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()  # it slows every allocation, so the run that is timed is a second one
    return 1e6 * float(np.median(run_closed_loop(plant, scenario, entrant).seconds)) / devices, peak / 1e3 / devices


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--devices", default="100,1000")
    parser.add_argument("--threads", default="1")
    arguments = parser.parse_args()
    os.environ["GPMPC_THREADS"] = arguments.threads
    print("online,devices,step_us_per_device,peak_kb_per_device")
    for online in ("off", "surprising"):
        per_device(2, online)  # loads the compiled code, which is no part of a device's memory
        for devices in map(int, arguments.devices.split(",")):
            microseconds, kilobytes = per_device(devices, online)
            print(f"{online},{devices},{microseconds:.1f},{kilobytes:.0f}", flush=True)


if __name__ == "__main__":
    main()
