for name, jobs in rules_for("identify", "identify_method"):

    rule:
        """Fit and score one method's model, for a block of seeds."""
        name:
            name
        input:
            spec=spec_of(jobs),
            training_logs=jobs.reads("training.parquet"),
        output:
            models=kept(jobs.files("model.npz")),
            discomforts=kept(jobs.files("discomfort.pickle")),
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


rule identify:
    input:
        SCHEDULE.ledgers("identify"),
