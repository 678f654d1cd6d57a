rule generate_data:
    """A plant's logs and closed-loop scenario, for a block of seeds."""
    input:
        spec=SCHEDULE.file("generate", "spec.json"),
    output:
        SCHEDULE.file("generate", "done"),
    log:
        SCHEDULE.file("generate", "job.log"),
    conda:
        ENVIRONMENT
    threads: SCHEDULE.lookup("generate", "threads")
    resources:
        mem_mb=SCHEDULE.lookup("generate", "mem_mb"),
        runtime=15,
    shell:
        RUN_STAGE


rule generate:
    input:
        stage_target("generate", ["generate_data"], SCHEDULE.results("generate")),
