"""A room, T ← 0.9 T + 0.1 outside + heater, in a simulator that can go wrong in every way."""

import ctypes
import math
import os
import subprocess
import sys
import time
from pathlib import Path

from gpmpc.errors import InputError


def misbehave(fault):
    print("the pipe has burst")
    Path("scratch.txt").write_text("left by the simulator")
    if fault == "segfault":
        ctypes.string_at(0)
    if fault == "abrupt":
        os._exit(3)
    if fault == "exit":
        sys.exit(4)
    if fault == "refusal":
        raise InputError("outputs.room: there is no such variable.")
    if fault == "hang":
        subprocess.Popen(["sleep", "100"])
        time.sleep(100)
    raise ZeroDivisionError("no flow")


def echo(link):
    request = link.exchange(sorted({"numpy", "numba", "pandas", "pydantic"} & set(sys.modules)))
    while request == "ping":
        request = link.exchange("pong")
    if request == "in a callback":

        def callback():
            with link.guarded():
                misbehave("exception")

        ctypes.CFUNCTYPE(None)(callback)()
    misbehave(request)


def room(link, start, trap):
    """It crashes at the times from which `trap` holds a line, or at any full power if it says `full`."""
    temperature, now, traps = 20.0, start, Path(trap).read_text().split() if Path(trap).exists() else []
    inputs = link.exchange({"outputs": [temperature]})
    while True:
        if f"{now:.0f}" in traps or ("full" in traps and inputs == [3.0]):
            misbehave("segfault")
        heater = min(max(1.5 + 0.5 * (21 - temperature), 0), 3) if inputs is None else inputs[0]
        outside = 5 + 3 * math.sin(now / 20000)
        temperature, now = 0.9 * temperature + 0.1 * outside + heater, now + 3600
        reading = {"outputs": [temperature], "disturbances": [outside], "meters": [heater**2], "inputs": [heater]}
        inputs = link.exchange(reading)
