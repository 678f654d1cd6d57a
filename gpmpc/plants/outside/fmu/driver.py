"""An FMU in its own process, stepped through FMPy. `gpmpc.plants.outside.session` has the protocol."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import fmpy
from fmpy.fmi1 import FMICallException

from gpmpc.errors import SimulatorError
from gpmpc.plants.outside.child import Link
from gpmpc.plants.outside.fmu.port import Port, Wiring


def run(
    link: Link, file: str, wiring: Wiring, start: float, step_seconds: float, sub_steps: int, fed: list[list[float]]
) -> None:
    """`fed` has a value for each step, for each of `wiring.fed`."""
    folder = file if Path(file).is_dir() else fmpy.extract(file, Path("fmu").absolute())
    description = fmpy.read_model_description(folder, validate=False)
    try:
        slave = fmpy.instantiate_fmu(str(folder), description, "CoSimulation")
        instance = Instance(slave, description.fmiVersion)
        instance.write(wiring.fed, [values[0] for values in fed])
        for port, value in wiring.parameters:
            instance.write([port], [value])
        instance.initialise(start)
        link.at_end.callback(instance.end)
        _serve(link, instance, wiring, start, step_seconds, sub_steps, fed)
    except FMICallException as error:
        link.at_end.pop_all()  # after an error, FMI allows no further call
        raise SimulatorError(f"gave up: {error}") from None


def _serve(
    link: Link,
    fmu: "Instance",
    wiring: Wiring,
    start: float,
    step_seconds: float,
    sub_steps: int,
    fed: list[list[float]],
) -> None:
    groups = {key: getattr(wiring, key) for key in ("outputs", "disturbances", "meters", "inputs_shown")}
    ports, hours = [port for group in groups.values() for port in group], step_seconds / 3600
    read, last = fmu.reader(ports), fmu.reader(ports)()
    inputs, step = link.exchange({"outputs": last[: len(wiring.outputs)]}), 0
    while True:
        fmu.write(wiring.switches, [inputs is not None] * len(wiring.switches))
        if inputs is not None:
            fmu.write(wiring.inputs, inputs)
        fmu.write(wiring.fed, [values[step] for values in fed])
        samples = []
        for part in range(sub_steps):
            fmu.advance(start + step_seconds * (step + part / sub_steps), step_seconds / sub_steps)
            samples.append(read())
        values = (
            sum(own) / sub_steps
            if port.taken == "mean"
            else own[-1]
            if port.taken == "end"
            else (own[-1] - old) / hours
            for port, own, old in zip(ports, zip(*samples, strict=True), last, strict=True)
        )
        reading = {key.removesuffix("_shown"): [next(values) for _ in group] for key, group in groups.items()}
        inputs, step, last = link.exchange(reading), step + 1, samples[-1]


class Instance:
    """FMI 2 and 3 behind the same calls, in our units."""

    def __init__(self, slave: Any, version: str) -> None:
        self._slave, self._second = slave, version.startswith("2")

    def initialise(self, start: float) -> None:
        if self._second:
            self._slave.setupExperiment(startTime=start)
            self._slave.enterInitializationMode()
        else:
            self._slave.enterInitializationMode(startTime=start)
        self._slave.exitInitializationMode()

    def advance(self, time: float, seconds: float) -> None:
        answer = self._slave.doStep(time, seconds)
        if not self._second and answer[1]:
            raise SimulatorError(f"asked to end the simulation at {answer[3]:g} s")

    def reader(self, ports: list[Port]) -> Callable[[], list[float]]:
        """Reads these ports with one call for each of their types."""
        places: dict[str, list[int]] = {}
        for place, port in enumerate(ports):
            places.setdefault(port.type, []).append(place)
        calls = [
            (getattr(self._slave, f"get{kind}"), own, [ports[i].reference for i in own]) for kind, own in places.items()
        ]

        def read() -> list[float]:
            values = [0.0] * len(ports)
            for get, own, references in calls:
                for place, value in zip(own, get(references), strict=True):
                    values[place] = ports[place].factor * value + ports[place].offset
            return values

        return read

    def write(self, ports: list[Port], values: list[Any]) -> None:
        for port, value in zip(ports, values, strict=True):
            getattr(self._slave, f"set{port.type}")([port.reference], [port.native(value)])

    def end(self) -> None:
        self._slave.terminate()
        self._slave.freeInstance()
