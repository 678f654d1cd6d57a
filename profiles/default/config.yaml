# Snakemake reads these defaults by itself.
scheduler: greedy  # the default solves an integer program before each job
rerun-triggers: [mtime]  # each job's spec already changes with its config, code and files
rerun-incomplete: true
nolock: true  # the workflow holds a lock of its own, which a killed run cannot leave behind
quiet: [host]
