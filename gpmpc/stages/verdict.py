"""The last rule: `python -m gpmpc.stages.verdict PASSED` fails if any method did, and else writes that file."""

import sys
from pathlib import Path

from gpmpc.stages.job import read_outcome

passed = Path(sys.argv[1])
if failures := read_outcome(str(passed.with_name("report"))).error:
    sys.exit(failures)
passed.touch()
