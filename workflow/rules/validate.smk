rule validate_model:
    """One model's prediction errors, for a block of seeds."""
    input:
        spec=SCHEDULE.file("validate", "spec.json"),
        needs=SCHEDULE.lookup("validate", "needs"),
    output:
        SCHEDULE.file("validate", "done"),
    log:
        SCHEDULE.file("validate", "job.log"),
    conda:
        ENVIRONMENT
    threads: SCHEDULE.lookup("validate", "threads")
    resources:
        mem_mb=SCHEDULE.lookup("validate", "mem_mb"),
        runtime=10,
    shell:
        RUN_STAGE


rule validate:
    input:
        stage_target("validate", ["validate_model"], SCHEDULE.results("validate")),
