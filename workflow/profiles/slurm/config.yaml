# snakemake --profile workflow/profiles/slurm. Each rule declares its own threads, memory and run time.
executor: slurm
jobs: 50
cores: 4  # of one Slurm job, in which the members of a group run side by side
latency-wait: 30

# Most jobs take seconds, so several share one place in the queue.
groups:
  generate_data: data
  identify_method: methods
  validate_model: methods
  simulate_method: methods
group-components:
  data: 4
  methods: 8
