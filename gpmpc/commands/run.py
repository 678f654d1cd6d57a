"""Run experiments, from data to report."""

import argparse
import json
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("experiments", nargs="*", metavar="EXPERIMENT", help="a built-in name or a YAML file (default: the benchmark)")
    add("--out", type=Path, required=True, metavar="DIR", help="the folder that gets data/ and reports/")
    add("--cores", type=positive, metavar="N", help="cores to use (default: all)")
    add("--seeds", type=positive, metavar="N", help="number of seeds (default: each experiment's, usually 10)")
    add("--methods", metavar="A,B", help="run only these methods, and the experiment's reference")
    add("--slurm", type=positive, metavar="JOBS", help="submit to Slurm, at most this many jobs at a time")
    add("--dry-run", action="store_true", help="check the config and list the jobs, but run none")
    add("--snakemake", type=shlex.split, default=[], metavar="OPTIONS", help="passed on, as in --snakemake='-F -p'")


def run(arguments: argparse.Namespace) -> int:
    from gpmpc.config.run import HOME, read_run
    from gpmpc.stages.folder import REPORT_FILES, REPORT_JOB, claim_folder
    from gpmpc.stages.schedule import closing_words, is_finished

    chosen = {"experiments": arguments.experiments or None, "seeds": arguments.seeds, "methods": arguments.methods}
    config = read_run(overrides={key: value for key, value in chosen.items() if value is not None})
    out = arguments.out.absolute()
    dry_run = arguments.dry_run or bool({"-n", "-np", "--dry-run", "--dryrun"} & set(arguments.snakemake))
    if not dry_run:
        claim_folder(arguments.out).release()  # a short message now, if Snakemake could not even start there
    plain = not (arguments.snakemake or dry_run)
    reported = all((out / "reports" / name).exists() for name in REPORT_FILES)
    if plain and reported and is_finished(config, out):
        print(f"Nothing to be done.\n\n{closing_words(out)}")
        return 0

    from snakemake.cli import args_to_api, parse_args

    if "PYTHONPATH" in os.environ:  # jobs work in the output folder
        os.environ["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, os.environ["PYTHONPATH"].split(os.pathsep)))
    values = config.model_dump(exclude={"output"}, exclude_none=True)
    cores = arguments.cores or (None if arguments.slurm else "all")
    command = [
        *("--snakefile", HOME / "Snakefile"),
        *("--workflow-profile", HOME / "profiles" / "default"),
        *(("--profile", HOME / "workflow/profiles/slurm", "--jobs", arguments.slurm) if arguments.slurm else ()),
        *(("--cores", cores) if cores else ()),
        *(["--dry-run"] if arguments.dry_run else []),
        *arguments.snakemake,
        *("--config", *(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in values.items())),
    ]
    passed = out / REPORT_JOB / "passed"
    before = passed.exists() and passed.stat().st_mtime_ns
    with _seen_from_aside(out) if dry_run else nullcontext(out) as folder:
        parser, options = parse_args(list(map(str, ["--directory", folder, *command])))
        succeeded = args_to_api(options, parser)
    if succeeded and not dry_run and passed.exists() and passed.stat().st_mtime_ns == before:
        print(f"\n{closing_words(out)}")  # with nothing to do, the workflow itself does not say them
    return 0 if succeeded else 1


@contextmanager
def _seen_from_aside(out: Path) -> Iterator[Path]:
    """A folder with links to the results, because even a dry run makes `.snakemake/` where it works."""
    with TemporaryDirectory(prefix="gpmpc-") as folder:
        for name in ("data", "reports"):
            if (out / name).exists():
                Path(folder, name).symlink_to(out / name)
        yield Path(folder)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above zero")
    return int(text)
