"""What a run prints: a line for each job, then the leaderboard. Snakemake's own log file keeps everything."""

import logging
import sys
from pathlib import Path

from snakemake.logging import logger

from gpmpc.stages.schedule import closing_words


class Progress(logging.Filter):
    def __init__(self):
        super().__init__()
        self.titles, self.finished, self.failed = {}, "", {}

    def filter(self, record):
        event = str(getattr(record, "event", ""))
        if event == "job_info":
            self.titles[record.jobid] = " ".join([record.rule_name, *record.wildcards.values()])
        elif event == "job_finished":
            self.finished = self.titles.get(record.job_id, "")
        elif event == "progress":
            print(f"[{record.done:>{len(str(record.total))}}/{record.total}] {self.finished}", file=sys.stderr)
        elif event == "job_error":
            self.failed[record.rule_name] = record.log
        # A failed job's log is shown at the end, and says more than Snakemake's account of it.
        about_job = event == "job_error" or record.getMessage().startswith(("RuleException", "Exiting because a job"))
        return record.levelno >= logging.WARNING and not about_job


PROGRESS = Progress()


def start_progress():
    settings = workflow.output_settings
    if workflow.local_exec and not (settings.verbose or settings.printshellcmds or settings.quiet):
        for handler in logger.handlers:
            if getattr(handler, "name", "") == "DefaultStreamHandler":
                handler.addFilter(PROGRESS)


def end_progress():
    for rule, logs in PROGRESS.failed.items():
        if rule != "verdict":
            text = Path(logs[0]).read_text(encoding="utf-8", errors="replace")
            print(f"\n{text.rstrip()}\n\nA job failed. Its log is {Path(logs[0]).absolute()}", file=sys.stderr)
            sys.exit(2 if text.startswith("Error: ") or "\nError: " in text else 1)
    if any(job.name == "verdict" for job in workflow.dag.jobs) and Path(SCHEDULE.report_file("done")).exists():
        if PROGRESS.failed or all(Path(file).exists() for file in SCHEDULE.results()):
            print(f"\n{closing_words(SCHEDULE.root)}", flush=True)
    if PROGRESS.failed:
        sys.exit(1)


onstart:
    start_progress()


onsuccess:
    end_progress()


onerror:
    end_progress()
