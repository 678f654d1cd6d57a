"""What a result was computed with. Nothing here names the user or the machine."""

import os
import platform
import re
import subprocess
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

_LIBRARIES = ("gpmpc", "numpy", "scipy", "numba", "scikit-learn", "pandas", "pvlib", "snakemake")


def provenance() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(PackageNotFoundError):
            found[library] = version(library)
    with suppress(OSError, subprocess.CalledProcessError):
        checkout = Path(__file__).parents[2]
        command = ["git", "--git-dir=.git", "describe", "--always", "--dirty", "--exclude=*"]
        found["commit"] = subprocess.run(
            command, cwd=checkout, capture_output=True, text=True, check=True
        ).stdout.strip()
    processor = platform.machine()
    with suppress(OSError, IndexError):
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    return found | {"hardware": f"{processor}, {os.cpu_count()} cores, {platform.system()}"}
