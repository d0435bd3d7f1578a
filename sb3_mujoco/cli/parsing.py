"""What the commands' parsers share."""

import argparse
import logging
import sys
from pathlib import Path
from typing import NoReturn

from sb3_mujoco.config.numbers import has_dotted_thousands
from sb3_mujoco.config.passwords import without_passwords
from sb3_mujoco.config.paths import to_path
from sb3_mujoco.errors import ConfigError, suggestion
from sb3_mujoco.processes import as_command

logger = logging.getLogger(__name__)


class Parser(argparse.ArgumentParser):
    """Reports a mistake in two lines, without the whole usage text."""

    def __init__(self, **kwargs: object) -> None:
        # An abbreviation would stop working when a later release adds a flag that shares it.
        super().__init__(allow_abbrev=False, **kwargs)  # type: ignore[arg-type]

    def error(self, message: str) -> NoReturn:
        _, unknown, words = message.partition("unrecognized arguments: ")
        hint = suggestion(words.split()[0], self._flags()) if unknown and words.strip() else ""
        self.exit(2, f"Error: {without_passwords(message)}.{hint}\nSee `{self.prog} --help`.\n")

    def _flags(self) -> list[str]:
        flags = list(self._option_string_actions)
        for action in self._actions:
            if isinstance(action, argparse._SubParsersAction):
                flags += [flag for parser in action.choices.values() for flag in parser._flags()]
        return flags


def whole_number(text: str) -> int:
    """Also takes `1e6` and `1_000_000`."""
    try:
        if (number := float(text)).is_integer() and not has_dotted_thousands(text):
            return int(number)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a whole number such as 50000 or 5e4, got '{text}'")


def optional_number(text: str) -> int | None:
    """A negative number is RL Zoo's way to say "not set"."""
    number = whole_number(text)
    return None if number < 0 else number


def path(text: str) -> Path:
    try:
        return to_path(text)
    except ConfigError as error:
        raise argparse.ArgumentTypeError(str(error).rstrip(".")) from None


def optional_path(text: str) -> Path | None:
    """Empty text is RL Zoo's way to say "none"."""
    return path(text) if text else None


def add_pairs(parser: argparse._ActionsContainer, *flags: str, text: str) -> None:
    parser.add_argument(
        *flags, nargs="+", action="extend", default=[], metavar="KEY:VALUE", help=text
    )


def default_algorithm(arguments: argparse.Namespace) -> None:
    """Fill in RL Zoo's default where only the env is named."""
    if arguments.env and not arguments.algo:
        arguments.algo = "ppo"
        logger.info("No --algo is given, so it is ppo.")


def command_line(command: str, *words: str) -> str:
    """A command for the user to type, in the form in which this program was started."""
    program = Path(sys.argv[0])
    if program.name in ("train.py", "enjoy.py") and program.with_name(f"{command}.py").exists():
        start = ["python", str(program.with_name(f"{command}.py"))]
    elif program.stem == "sb3-mujoco":
        start = ["sb3-mujoco", command]
    else:
        start = ["python", "-m", "sb3_mujoco", command]
    return as_command([*start, *words])


def format_table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
