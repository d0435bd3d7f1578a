"""The flags that options declare with a `Flag`: adding them to a parser, and reading them back."""

import argparse
import types
import typing
from collections.abc import Callable, Collection, Iterable
from functools import partial
from pathlib import Path

from sb3_mujoco.cli.parsing import optional_number, optional_path, path, whole_number
from sb3_mujoco.config.flags import Flag, Group, Unset
from sb3_mujoco.config.sections import Section
from sb3_mujoco.envs.back_ends import AUTO, BACK_ENDS


def _unless_minus_one(text: str) -> int | None:
    number = whole_number(text)
    return None if number == -1 else number


#: For each type of field, the function that reads a word, and the word's name in the help.
_READERS: dict[object, tuple[Callable[[str], object], str]] = {
    int: (whole_number, "N"),
    float: (float, "N"),
    Path: (path, "DIR"),
    str: (str, "NAME"),
}
_READERS_WITH_UNSET: dict[Unset, Callable[[str], object]] = {
    Unset.IF_NEGATIVE: optional_number,
    Unset.IF_MINUS_ONE: _unless_minus_one,
    Unset.IF_EMPTY: optional_path,
}
#: The tables lie above `config`, so these fields cannot list their choices themselves.
_CHOICES_FROM_TABLES = {"vec_env": (AUTO, *BACK_ENDS)}


def add_flags(
    parser: argparse.ArgumentParser, section: type[Section], without: Collection[str] = ()
) -> None:
    """Add every flag of `section` that has a heading."""
    for group in Group:
        for key, flag in section.flags().items():
            if flag.group is group and group is not Group.GENERAL and key not in without:
                add_flag(parser, section, key)


def add_flag(parser: argparse.ArgumentParser, section: type[Section], key: str) -> None:
    """The flag's value is None unless it is given, so that a resume can tell what was asked for."""
    field, flag = section.model_fields[key], section.flags()[key]
    names = sorted([flag_name(key), *flag.aliases], key=lambda name: name.startswith("--"))
    default = None if field.is_required() else field.default
    add = partial(
        heading(parser, flag.group).add_argument, *names, dest=key, help=_help(flag, default)
    )
    kind, nargs = _bare(field.annotation), None
    if typing.get_origin(kind) is tuple:
        kind, nargs = _bare(typing.get_args(kind)[0]), "+"
    if kind is bool:
        add(action="store_true", default=None)
    elif key in _CHOICES_FROM_TABLES:
        add(choices=_CHOICES_FROM_TABLES[key])
    elif typing.get_origin(kind) is typing.Literal:
        add(choices=typing.get_args(kind), nargs=nargs)
    else:
        reader, metavar = _READERS[kind]
        if flag.unset is not None:
            reader = _READERS_WITH_UNSET[flag.unset]
        add(type=reader, metavar=flag.metavar or metavar, nargs=nargs)


def flag_name(key: str) -> str:
    return "--" + key.replace("_", "-")


def heading(parser: argparse.ArgumentParser, group: Group) -> argparse._ActionsContainer:
    """Where the flags of `group` are added, so that its heading appears once."""
    if group is Group.GENERAL:
        return parser
    for existing in parser._action_groups:
        if existing.title == group.value:
            return existing
    return parser.add_argument_group(group.value)


def given(arguments: argparse.Namespace, keys: Iterable[str]) -> dict[str, object]:
    """The values of those `keys` whose flags were given."""
    values = vars(arguments)
    return {key: values[key] for key in keys if values.get(key) is not None}


def _bare(annotation: object) -> object:
    """A field's type without `Annotated` and without `| None`."""
    if typing.get_origin(annotation) in (typing.Annotated, typing.Union, types.UnionType):
        return _bare(typing.get_args(annotation)[0])
    return annotation


def _help(flag: Flag, default: object) -> str:
    shown = flag.default if default is None else default
    is_empty = shown is None or shown is False or shown == ()
    text = flag.help if is_empty else f"{flag.help} (default: {shown})"
    return text.replace("%", "%%")  # argparse formats it with the % operator.
