"""Writes wrapped.fmu and Resources/ into the working folder: a one-room house with BOPTEST's conventions."""

import math
from pathlib import Path

from pythonfmu import Boolean, Fmi2Causality, Fmi2Slave, Fmi2Variability, FmuBuilder, Real

UNITS = {"oveHeaPumY_u": "1", "oveHeaPumY_y": "1", "reaTZon_y": "K", "reaPHeaPum_y": "W", "reaPPumEmi_y": "W"}
CAPACITY, LOSS, HEAT = 2e7, 250.0, 10e3  # J/K, W/K, and W at full speed


def outside(time):
    return 277 - 4 * math.cos(2 * math.pi * time / 86400) + 3 * math.sin(time / 1e5)


class House(Fmi2Slave):
    def __init__(self, **arguments):
        super().__init__(**arguments)
        self.oveHeaPumY_u, self.oveHeaPumY_activate, self.oveHeaPumY_y = 0.0, False, 0.0
        self.reaTZon_y, self.reaPHeaPum_y, self.reaPPumEmi_y = 294.15, 0.0, 20.0
        self.register_variable(
            Boolean("oveHeaPumY_activate", causality=Fmi2Causality.input, variability=Fmi2Variability.discrete)
        )
        for name in UNITS:
            causality = Fmi2Causality.input if name.endswith("_u") else Fmi2Causality.output
            self.register_variable(Real(name, causality=causality))

    def to_xml(self, model_options=None):
        root = super().to_xml(model_options or {})
        for name, unit in UNITS.items():
            limits = {"min": "0", "max": "1"} if unit == "1" else {}
            root.find(f".//ScalarVariable[@name='{name}']/Real").attrib.update(unit=unit, **limits)
        return root

    def do_step(self, time, seconds):
        own = min(max(0.5 + 0.5 * (294.65 - self.reaTZon_y), 0.0), 1.0)
        self.oveHeaPumY_y = speed = self.oveHeaPumY_u if self.oveHeaPumY_activate else own
        settled = outside(time + seconds / 2) + HEAT * speed / LOSS
        self.reaTZon_y = settled + (self.reaTZon_y - settled) * math.exp(-LOSS * seconds / CAPACITY)
        self.reaPHeaPum_y = HEAT * speed / (4 - speed)
        return True


def write_table(name, header, rows):
    lines = ["# Made up, for the example", header, *(",".join(f"{cell:.7g}" for cell in row) for row in rows)]
    Path("Resources", name).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    FmuBuilder.build_FMU(__file__, "wrapped.fmu")
    Path("Resources").mkdir(exist_ok=True)
    hours = range(80 * 24)
    write_table("weather.csv", "time,TDryBul", [(3600 * hour, outside(3600 * hour)) for hour in hours])
    prices = [(3600 * hour, 0.3 if 7 <= hour % 24 < 22 else 0.1) for hour in hours]
    write_table("prices.csv", "time,PriceElectricPowerDynamic", prices)
    changes = {0: (294.15, 297.15), 7: (288.15, 303.15), 20: (294.15, 297.15)}
    bounds = [(3600 * hour, *changes[hour % 24]) for hour in hours if hour % 24 in changes]
    write_table("dataFromModel.csv", "time,LowerSetp[1],UpperSetp[1]", bounds)
