"""Writes the example log: four weeks of a simulated room. Usage: python make_room_log.py FILE"""

import sys

import numpy as np
import pandas as pd


def room_log(rows=2688, seed=0, minutes=15):
    """A room with a radiator and heavy walls, under a thermostat that is overruled at random a third of the time."""
    random, hours = np.random.default_rng(seed), minutes / 60
    clock = np.arange(rows) * hours
    day = (clock // 24).astype(int)
    weather = np.interp(clock / 24, np.arange(day[-1] + 2), random.normal(4, 3, day[-1] + 2))
    outside = weather + 3 * np.sin(2 * np.pi * (clock - 9) / 24)
    sun = np.maximum(600 * np.sin(2 * np.pi * (clock - 6) / 24) - 200, 0) * random.random(day[-1] + 1)[day]
    setpoint = np.where((clock % 24 >= 6) & (clock % 24 < 22), 21.0, 18.0)
    spell = (clock // 1.5).astype(int)
    overruled, level = random.random(spell[-1] + 1) < 1 / 3, random.uniform(0, 4, spell[-1] + 1)
    room, heater = np.empty(rows), np.empty(rows)
    air, wall, radiator = 20.0, 19.0, 1.5
    for k in range(rows):
        room[k] = air + random.normal(0, 0.03)
        heater[k] = level[spell[k]] if overruled[spell[k]] else np.clip(1.5 * (setpoint[k] - room[k]) + 1.5, 0, 4)
        radiator += (1 - np.exp(-hours / 0.4)) * (heater[k] - radiator)
        to_wall = 0.5 * (air - wall)
        air += hours * (radiator + 0.003 * sun[k] - to_wall - 0.07 * (air - outside[k])) / 0.8
        air += random.normal(0, 0.04 * hours**0.5)
        wall += hours * (to_wall - 0.04 * (wall - outside[k])) / 12
    time = pd.date_range("2025-01-06", periods=rows, freq=f"{minutes}min")
    return pd.DataFrame({"room": room, "heater": heater, "outside": outside, "sun": sun}, time.rename("time")).round(2)


if __name__ == "__main__":
    room_log().to_csv(sys.argv[1], date_format="%Y-%m-%d %H:%M")
