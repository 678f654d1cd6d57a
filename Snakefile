"""generate → identify → validate and simulate → report. See docs/configuration.md."""

from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/common.smk"
include: "workflow/rules/terminal.smk"
include: "workflow/rules/stages.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        final_files,
