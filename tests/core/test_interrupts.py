import pytest

SCRIPT = """
import ctypes, signal, subprocess, sys, time
from gpmpc.stages.interrupts import run_interruptibly, starting_workers

def plain():
    signal.raise_signal(signal.SIGINT)

def disguised():
    try:
        plain()
    except KeyboardInterrupt as error:
        raise ImportError("as from an extension module") from error

def swallowed():
    ctypes.CFUNCTYPE(None)(plain)()
    for _ in range(500):
        time.sleep(0.01)
    print("went on")

def with_a_worker():
    with starting_workers():
        worker = subprocess.Popen([sys.executable, "-c", "import signal; signal.raise_signal(signal.SIGINT)"])
    assert worker.wait() == 0
    plain()

sys.exit(run_interruptibly(globals()[sys.argv[1]]))
"""


@pytest.mark.parametrize("work", ["plain", "disguised", "swallowed", "with_a_worker"])
def test_ctrl_c_ends_a_command_silently(python, tmp_path, work):
    (tmp_path / "command.py").write_text(SCRIPT)
    ended = python("command", work, cwd=tmp_path)
    assert (ended.returncode, ended.stdout) == (130, "")
