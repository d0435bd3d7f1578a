"""Prints flags.md, from the commands' own parsers."""

import argparse
import textwrap
from collections.abc import Iterator

from sb3_mujoco.cli.entry import _COMMANDS, _parser

_INTRODUCTION = """# Flags

`sb3-mujoco COMMAND`, or `python -m sb3_mujoco COMMAND`. `train.py` and `enjoy.py` are the first
two. `python docs/make_flags.py` prints this page."""


def rows(command: str) -> Iterator[tuple[str, str]]:
    """Each flag's longest name, and its row of the table."""
    for action in _parser(command)._actions:
        if not isinstance(action, argparse._HelpAction):
            value = value_of(action)
            words = f"{', '.join(action.option_strings)} {value}".strip()
            meaning = (action.help or "") % {"default": action.default}  # as argparse fills it in
            yield max(action.option_strings, key=len, default=value), f"| `{words}` | {meaning} |"


def value_of(action: argparse.Action) -> str:
    """What follows the flag."""
    if action.nargs == 0:
        return ""
    if isinstance(action.metavar, tuple):
        return " ".join(action.metavar)
    value = "/".join(action.choices or ()) or str(action.metavar or action.dest.upper())
    return f"{value} ..." if action.nargs in ("+", "*") else value


def main() -> None:
    print(_INTRODUCTION)
    told_under: dict[str, str] = {}
    for command in _COMMANDS:
        names_by_command: dict[str, list[str]] = {}
        for name, row in rows(command):
            names_by_command.setdefault(told_under.setdefault(row, command), []).append(f"`{name}`")
        print(f"\n## {command}\n\n{_parser(command).description}")
        for other, names in names_by_command.items():
            if other != command:
                text = f"As for [{other}](#{other}): {', '.join(names)}."
                print("\n" + textwrap.fill(text, 100, break_on_hyphens=False))
        if own := [row for _, row in rows(command) if told_under[row] == command]:
            print("\n| flag | meaning |\n| --- | --- |", *own, sep="\n")


if __name__ == "__main__":
    main()
