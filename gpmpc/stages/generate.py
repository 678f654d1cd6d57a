"""Stage 1: a plant's logs and its closed-loop scenario. No later stage reads weather."""

from dataclasses import asdict

from gpmpc.config.parts import Part, build
from gpmpc.errors import SimulatorError
from gpmpc.evaluation.plant_facts import goal_facts, saturation
from gpmpc.logs.log import Signals
from gpmpc.stages.job import Outcome
from gpmpc.stages.storage import save_log, save_object


def generate(prefix: str, seed: int, plant: Part) -> Outcome:
    truth = build(plant, seed)
    facts = {"devices": truth.devices, "settling_rows": truth.settling_rows, "signals": asdict(Signals((), (), (), 1))}
    try:
        facts["signals"] = asdict(truth.signals)  # which a simulator may have to be asked for
        scenario, validation, training = truth.scenario(), truth.validation_logs(), truth.training_log()
    except SimulatorError as error:
        facts |= {"power_unit": truth.power_unit, "splits": []}
        return Outcome(facts=facts, error=str(error), simulator_failed=True)
    save_object(scenario, f"{prefix}.scenario.pickle")
    for split, log in {"training": training, **validation}.items():
        save_log(log, f"{prefix}.{split}.parquet")
    facts |= {"splits": list(validation), **goal_facts(truth, scenario)}
    return Outcome({"saturation": saturation(training, *truth.bounds_while_logging(training, scenario.task))}, facts)
