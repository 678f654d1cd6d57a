for name, jobs in rules_for("validate", "validate_model"):

    rule:
        """One model's prediction errors, for a block of seeds."""
        name:
            name
        input:
            spec=spec_of(jobs),
            training_logs=jobs.reads("training.parquet"),
            test_logs=jobs.reads("test.parquet"),
            models=jobs.reads("model.npz"),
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
            runtime=10,
        shell:
            RUN_STAGE


rule validate:
    input:
        SCHEDULE.ledgers("validate"),
