"""Stage 1: a plant's logs and its closed-loop scenario. No later stage reads weather."""

from dataclasses import asdict

from gpmpc.config.parts import Part, build
from gpmpc.stages.job import Outcome
from gpmpc.stages.storage import save_log, save_object


def generate(prefix: str, seed: int, plant: Part) -> Outcome:
    truth = build(plant, seed)
    save_object(truth.scenario(), f"{prefix}.scenario.pickle")
    validation = truth.validation_logs()
    for split, log in {"training": truth.training_log(), **validation}.items():
        save_log(log, f"{prefix}.{split}.parquet")
    facts = {name: getattr(truth, name) for name in ("devices", "power_unit", "settling_rows")}
    return Outcome(facts=facts | {"signals": asdict(truth.signals), "splits": list(validation)})
