"""What a local run prints: a line for each job, then the leaderboard. Snakemake's log file keeps everything."""

import atexit
import logging
import shutil
import sys
from pathlib import Path

from snakemake.utils import available_cpu_count

from gpmpc.stages import warm
from gpmpc.stages.schedule import closing_words

_ABOUT_A_FAILED_JOB = ("RuleException", "Exiting because a job", "Restored previous version")


class Progress(logging.Filter):
    def __init__(self):
        super().__init__()
        self.titles, self.finished, self.failed_logs = {}, "", {}

    def filter(self, record):
        event = str(getattr(record, "event", ""))
        if event == "job_info":
            self.titles[record.jobid] = f"{internals.family_of(record.rule_name)} {'/'.join(record.wildcards.values())}"
        elif event == "job_finished":
            self.finished = self.titles.get(record.job_id, "")
        elif event == "progress":
            print(f"[{record.done:>{len(str(record.total))}}/{record.total}] {self.finished}", file=sys.stderr)
        elif event == "job_error" and record.log and SCHEDULE.is_result(Path(record.log[0])):
            self.failed_logs[record.rule_name] = Path(record.log[0]).absolute()
            return False  # its log is shown at the end, and says more than Snakemake's account of it
        return record.levelno >= logging.WARNING and not record.getMessage().startswith(_ABOUT_A_FAILED_JOB)


PROGRESS = Progress()


def explain_full_disk(folder):
    """At exit, because a full disk can stop any job and also Snakemake's own bookkeeping."""
    if shutil.disk_usage(folder).free < 2**20:
        print("The disk is full. Free some space and run the same command again.", file=sys.stderr)


def begin_run():
    with exit_on_mistake():
        SCHEDULE.begin(*internals.jobs_to_run(workflow))
    logging.raiseExceptions = False  # or each line that the log file cannot take prints a traceback
    atexit.register(explain_full_disk, SCHEDULE.root.absolute())
    # More jobs than processors would finish no sooner, and would spoil the measured step times.
    if internals.set_up_local_run(workflow, available_cpu_count(), PROGRESS) and sys.platform == "linux":
        warm.start()


def end_run():
    sys.stdout.reconfigure(errors="replace")
    for name, log in PROGRESS.failed_logs.items():
        if name != "verdict":
            explain_failure(log)
    if internals.is_wanted(workflow, "verdict") and SCHEDULE.is_reported():
        print(f"\n{closing_words(SCHEDULE.root)}", flush=True)
    if PROGRESS.failed_logs:
        sys.exit(1)


def explain_failure(log):
    lines = log.read_text(encoding="utf-8", errors="replace").splitlines()
    mistakes = [number for number, line in enumerate(lines) if line.startswith("Error: ")]
    shown = lines[mistakes[-1] :] if mistakes else [*lines[-40:], f"A job failed. Its log is {log}"]
    print("", *shown, sep="\n", file=sys.stderr)
    sys.exit(2 if mistakes else 1)


onstart:
    begin_run()


onsuccess:
    end_run()


onerror:
    end_run()
