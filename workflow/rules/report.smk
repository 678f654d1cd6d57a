rule write_report:
    """The tables, the figures and the page."""
    input:
        spec=stamp(REPORTING),
        rows=SCHEDULE.reads(REPORTING, "json"),
        trajectories=SCHEDULE.reads(REPORTING, "trajectory.parquet"),
    output:
        [report(kept(str(SCHEDULE.root / "reports" / name)), category="Results") for name in REPORT_FILES],
        leaderboard=kept(f"{REPORTING}/report.json"),
        ledger=kept(f"{REPORTING}/{WRITTEN}"),
    log:
        f"{REPORTING}/job.log",
    threads: 1
    resources:
        mem_mb=2000,
        runtime=30,
    shell:
        RUN_STAGE


rule verdict:
    """Fail if any method did, now that the others have their report."""
    localrule: True
    input:
        rules.write_report.output,
    output:
        f"{REPORTING}/passed",
    log:
        f"{REPORTING}/verdict.log",
    threads: 1
    resources:
        mem_mb=200,
        runtime=1,
    shell:
        f"{PYTHON} -P -m gpmpc.stages.verdict {{output:q}} > {{log:q}} 2>&1"


rule report:
    input:
        final_files,
