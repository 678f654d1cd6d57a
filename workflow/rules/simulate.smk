for name, jobs in rules_for("simulate", "simulate_method"):

    rule:
        """One method in closed loop, for a block of seeds."""
        name:
            name
        input:
            spec=spec_of(jobs),
            scenarios=jobs.reads("scenario.pickle"),
            training_logs=jobs.reads("training.parquet"),
            models=jobs.reads("model.npz"),
            discomforts=jobs.reads("discomfort.pickle"),
        output:
            trajectories=kept(jobs.files("trajectory.parquet")),
            rows=kept(jobs.files("json")),
            ledger=kept(jobs.file(WRITTEN)),
        log:
            jobs.file("job.log"),
        wildcard_constraints:
            experiment=jobs.constraint,
        threads: jobs.lookup("threads")
        resources:
            mem_mb=jobs.lookup("mem_mb"),
            runtime=30,
        shell:
            RUN_STAGE


for name, jobs in rules_for("study", "run_study"):

    rule:
        """One study, for a block of seeds."""
        name:
            name
        input:
            spec=spec_of(jobs),
            scenarios=jobs.reads("scenario.pickle"),
            training_logs=jobs.reads("training.parquet"),
            test_logs=jobs.reads("test.parquet"),
            models=jobs.reads("model.npz"),
            discomforts=jobs.reads("discomfort.pickle"),
        output:
            rows=kept(jobs.files("json")),
            ledger=kept(jobs.file(WRITTEN)),
        log:
            jobs.file("job.log"),
        wildcard_constraints:
            experiment=jobs.constraint,
        threads: jobs.lookup("threads")
        resources:
            mem_mb=jobs.lookup("mem_mb"),
            runtime=30,
        shell:
            RUN_STAGE


rule simulate:
    input:
        SCHEDULE.ledgers("simulate", "study"),
