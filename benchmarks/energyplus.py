"""Our share of a closed loop's CPU time on EnergyPlus, against the same simulation by EnergyPlus alone.

python benchmarks/energyplus.py [--repeats N]
"""

import argparse
import os
import resource
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

from gpmpc.config.document import read_document
from gpmpc.config.run import EXPERIMENTS
from gpmpc.control.rule_based import RuleBased
from gpmpc.evaluation.closed_loop import Entrant, run_closed_loop
from gpmpc.plants.outside.energyplus.driver import command_line
from gpmpc.plants.outside.energyplus.plant import EnergyPlus

ALONE = """
import sys
from pyenergyplus.api import EnergyPlusAPI
api = EnergyPlusAPI()
api.runtime.set_console_output_status(state := api.state_manager.new_state(), False)
sys.exit(api.runtime.run_energyplus(state, sys.argv[1:]))
"""
MEDIUM = {
    "model": "energyplus:ASHRAE901_OfficeMedium_STD2019_Denver.idf",
    "outputs": {"core": {"variable": "Zone Air Temperature", "key": "Core_mid"}},
    "inputs": {"heat": {"component": "Zone Temperature Control", "control": "Heating Setpoint", "key": "Core_mid"}},
    "disturbances": {"outside": "Site Outdoor Air Drybulb Temperature"},
    "bounds": {"heat": [15, 23]},
    "violation_price": {},
}
CASES = {"floor_heating": ("floor_heating", {}), "office": ("office", {}), "medium office": ("office", MEDIUM)}


def cpu_seconds() -> float:
    """Of this process and all that it has started and ended."""
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def measure(experiment: str, changes: dict[str, object], repeats: int) -> tuple[float, float]:
    """Median seconds of the loop under the building's own control, less the controller's, and of EnergyPlus alone."""
    stated = read_document(EXPERIMENTS / f"{experiment}.yaml").values["plant"] | changes
    del stated["name"]
    plant = EnergyPlus(EnergyPlus.Settings.model_validate(stated))
    scenario, entrant = plant.scenario(), Entrant(RuleBased)
    run_closed_loop(plant, scenario, entrant)  # loads the compiled code
    given, seconds = plant.arguments(plant.with_warm_up(scenario.episode.time[: scenario.steps])), []
    with TemporaryDirectory() as folder, chdir(folder):
        arguments = command_line(**given["simulation"])
        for _ in range(repeats):
            started = cpu_seconds()
            controller = scenario.steps * np.median(run_closed_loop(plant, scenario, entrant).seconds)
            between = cpu_seconds()
            subprocess.run([sys.executable, "-c", ALONE, *arguments], check=True)
            seconds.append((between - started - controller, cpu_seconds() - between))
    return tuple(np.median(seconds, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=9)
    repeats = parser.parse_args().repeats
    for name, case in CASES.items():
        whole, alone = measure(*case, repeats)
        print(f"{name}: {whole:.2f} s in all, {alone:.2f} s by EnergyPlus alone; our share {1 - alone / whole:.0%}")


if __name__ == "__main__":
    main()
