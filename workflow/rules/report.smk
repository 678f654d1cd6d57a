from gpmpc.stages.folder import REPORT_FILES


rule write_report:
    """The tables, the figures and the page."""
    input:
        spec=SCHEDULE.report_file("spec.json"),
        needs=SCHEDULE.results(),
    output:
        SCHEDULE.report_file("done"),
        [report(update(str(SCHEDULE.root / "reports" / name)), category="Results") for name in REPORT_FILES],
    log:
        SCHEDULE.report_file("job.log"),
    conda:
        ENVIRONMENT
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
        SCHEDULE.report_file("passed"),
    log:
        SCHEDULE.report_file("verdict.log"),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=200,
        runtime=1,
    shell:
        f"{PYTHON} -P -m gpmpc.stages.verdict {{output:q}} > {{log:q}} 2>&1"


rule report:
    input:
        stage_target("report", ["write_report"], [*rules.write_report.output, *rules.verdict.output]),
