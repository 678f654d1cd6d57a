rule simulate_method:
    """One method in closed loop, for a block of seeds."""
    input:
        spec=SCHEDULE.file("simulate", "spec.json"),
        needs=SCHEDULE.lookup("simulate", "needs"),
    output:
        SCHEDULE.file("simulate", "done"),
    log:
        SCHEDULE.file("simulate", "job.log"),
    conda:
        ENVIRONMENT
    threads: SCHEDULE.lookup("simulate", "threads")
    resources:
        mem_mb=SCHEDULE.lookup("simulate", "mem_mb"),
        runtime=30,
    shell:
        RUN_STAGE


rule run_study:
    """One study, for a block of seeds."""
    input:
        spec=SCHEDULE.file("study", "spec.json"),
        needs=SCHEDULE.lookup("study", "needs"),
    output:
        SCHEDULE.file("study", "done"),
    log:
        SCHEDULE.file("study", "job.log"),
    conda:
        ENVIRONMENT
    threads: SCHEDULE.lookup("study", "threads")
    resources:
        mem_mb=SCHEDULE.lookup("study", "mem_mb"),
        runtime=30,
    shell:
        RUN_STAGE


rule simulate:
    input:
        stage_target("simulate", ["simulate_method", "run_study"], SCHEDULE.results("simulate", "study")),
