"""The `gpmpc` command."""

import argparse
import sys
from collections.abc import Sequence

from gpmpc.commands import compare, run, settings
from gpmpc.errors import exit_on_mistake

COMMANDS = {"run": run, "compare": compare, "settings": settings}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gpmpc", description="A benchmark suite for data-driven MPC.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        summary = (module.__doc__ or "").partition("\n")[0]
        module.add_arguments(commands.add_parser(name, help=summary, description=summary))
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = make_parser().parse_args(argv)
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        with exit_on_mistake():
            return COMMANDS[arguments.command].run(arguments)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as in `gpmpc settings gp | head`
        return 141
