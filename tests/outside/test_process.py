"""A simulator that goes wrong says why, and leaves nothing behind."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing

import pytest

from gpmpc.errors import InputError, SimulatorError
from gpmpc.plants.outside.process import Process


def test_the_child_is_light_and_is_gone_once_closed(toy, leftovers):
    with closing(Process("Toy", 10)) as process:
        assert process.start("toy_driver:echo") == []
        assert process.ask("ping") == "pong"
        assert len(leftovers()) == 3  # the folder, the warden and the simulator
    assert not leftovers()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("segfault", r"crashed \(Segmentation fault"),
        ("abrupt", "exited with status 3"),
        ("exit", "exited with status 4"),
        ("exception", "raised ZeroDivisionError: no flow"),
        ("in a callback", "raised ZeroDivisionError: no flow"),
        ("hang", "gave no answer within its time_limit of 1 s"),
    ],
)
def test_a_failure_has_its_own_message(toy, leftovers, fault, message):
    process = Process("Toy", 1 if fault == "hang" else 30)
    process.start("toy_driver:echo")
    with pytest.raises(SimulatorError, match=f"(?s)^Toy {message}.*the pipe has burst"):
        process.ask(fault)
    assert wait_until(lambda: not leftovers())


def test_a_refusal_stays_the_user_s(toy, leftovers):
    process = Process("Toy", 10)
    process.start("toy_driver:echo")
    with pytest.raises(InputError, match="no such variable"):
        process.ask("refusal")
    assert not leftovers()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_hung_simulator_ends_with_its_job(toy, leftovers, ending):
    script = (
        "from gpmpc.plants.outside.process import *; p = Process('', 99); p.start('toy_driver:echo'); p.ask('hang')"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    job = subprocess.Popen([sys.executable, "-c", script], env=environment, stderr=subprocess.DEVNULL)
    assert wait_until(lambda: len(leftovers()) == 5)  # with the job, and what the simulator started
    job.send_signal(ending)
    job.wait()
    assert wait_until(lambda: not leftovers())


def wait_until(condition):
    for _ in range(300):
        if condition():
            return True
        time.sleep(0.1)
    return False
