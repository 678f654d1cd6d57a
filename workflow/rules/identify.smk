rule identify_method:
    """Fit and score one method's model, for a block of seeds."""
    input:
        spec=SCHEDULE.file("identify", "spec.json"),
        needs=SCHEDULE.lookup("identify", "needs"),
    output:
        SCHEDULE.file("identify", "done"),
    log:
        SCHEDULE.file("identify", "job.log"),
    conda:
        ENVIRONMENT
    threads: SCHEDULE.lookup("identify", "threads")
    resources:
        mem_mb=SCHEDULE.lookup("identify", "mem_mb"),
        runtime=30,
    shell:
        RUN_STAGE


rule identify:
    input:
        stage_target("identify", ["identify_method"], SCHEDULE.results("identify")),
