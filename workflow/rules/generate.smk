for name, jobs in rules_for("generate", "generate_data"):

    rule:
        """A plant's logs and closed-loop scenario, for a block of seeds."""
        name:
            name
        input:
            spec=spec_of(jobs),
        output:
            training_logs=kept(jobs.files("training.parquet")),
            test_logs=kept(jobs.files("test.parquet")),
            scenarios=kept(jobs.files("scenario.pickle")),
            facts=kept(jobs.files("json")),
            ledger=kept(jobs.file(WRITTEN)),
        log:
            jobs.file("job.log"),
        wildcard_constraints:
            experiment=jobs.constraint,
        threads: jobs.lookup("threads")
        resources:
            mem_mb=jobs.lookup("mem_mb"),
            runtime=15,
        shell:
            RUN_STAGE


rule generate:
    input:
        SCHEDULE.ledgers("generate"),
