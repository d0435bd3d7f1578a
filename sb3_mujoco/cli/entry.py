"""Choosing the command, and turning errors into a message and an exit status."""

import argparse
import importlib
import logging
import sys
from collections.abc import Sequence
from types import ModuleType

from sb3_mujoco import __version__
from sb3_mujoco.cli.parsing import Parser
from sb3_mujoco.errors import Error
from sb3_mujoco.processes import collect_garbage_less_often
from sb3_mujoco.streams import forgiving_streams, printed_messages

_COMMANDS = "train enjoy tune sweep report export collect new list doctor".split()


def run_command(argv: Sequence[str] | None, command: str | None) -> int:
    collect_garbage_less_often()
    with forgiving_streams() as out:
        arguments = _parser(command).parse_args(argv)
        status = _execute(arguments)
    # What training prints is news, and what any other command prints is its result.
    has_trained = not getattr(arguments, "dry_run", True)
    if out.error and not (status or has_trained or isinstance(out.error, BrokenPipeError)):
        with forgiving_streams():
            print(f"Error: Cannot write the output: {out.error.strerror}.", file=sys.stderr)
        return 1
    return status


def _execute(arguments: argparse.Namespace) -> int:
    is_quiet = getattr(arguments, "verbose", None) == 0
    try:
        with printed_messages(logging.WARNING if is_quiet else logging.INFO):
            return arguments.execute(arguments) or 0
    except Error as error:
        print(f"Error: {error}", file=sys.stderr)
        return error.exit_status


def _module(command: str) -> ModuleType:
    """A script imports only its own, so that its `--help` comes sooner."""
    return importlib.import_module(f"sb3_mujoco.cli.{'listing' if command == 'list' else command}")


def _parser(command: str | None) -> argparse.ArgumentParser:
    if command is not None:
        parser = Parser(description=_module(command).__doc__)
        _module(command).configure(parser)
        return parser
    parser = Parser(prog="sb3-mujoco", description="Train and replay SB3 agents on MuJoCo tasks.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in _COMMANDS:
        module = _module(name)
        module.configure(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    return parser
