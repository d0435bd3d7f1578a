"""A field with a `Flag` is all that an option needs."""

from pathlib import Path
from typing import Annotated, Literal

import pytest

from sb3_mujoco.cli.option_flags import add_flags, given
from sb3_mujoco.cli.parsing import Parser
from sb3_mujoco.config.flags import Flag, Group, Unset
from sb3_mujoco.config.schema import RunOptions
from sb3_mujoco.config.sections import Bool, PositiveFloat, PositiveInt, Section
from sb3_mujoco.launch.options import LaunchOptions
from sb3_mujoco.tuning.options import StudyOptions


class Options(Section):
    n_laps: Annotated[
        PositiveInt, Flag(Group.SAVING, "laps", aliases=("-l",), unset=Unset.IF_NEGATIVE)
    ] = 7
    share: Annotated[PositiveFloat | None, Flag(Group.SAVING, "in %", default="all")] = None
    gait: Annotated[Literal["walk", "run"], Flag(Group.HARDWARE, "how to move")] = "walk"
    notes: Annotated[Path | None, Flag(Group.LOGGING, "a folder", unset=Unset.IF_EMPTY)] = None
    tags: Annotated[tuple[str, ...], Flag(Group.LOGGING, "labels", metavar="TAG")] = ()
    loud: Annotated[Bool, Flag(Group.LOGGING, "shout")] = False


@pytest.fixture
def parser():
    parser = Parser()
    add_flags(parser, Options)
    return parser


@pytest.mark.parametrize(
    ("words", "values"),
    [
        ("", {}),
        ("--n-laps -1 --notes=", {}),
        ("-l 1e3 --share 0.5", {"n_laps": 1000, "share": 0.5}),
        ("--gait run --notes here", {"gait": "run", "notes": Path("here")}),
        ("--tags a b --loud", {"tags": ["a", "b"], "loud": True}),
    ],
)
def test_only_the_flags_that_are_given_have_values(parser, words, values):
    assert given(parser.parse_args(words.split()), Options.flags()) == values


def test_the_help_has_the_fields_defaults_and_choices(parser):
    text = " ".join(parser.format_help().split())
    assert "--n-laps N laps (default: 7) --share N in % (default: all) logging:" in text
    assert "--notes DIR a folder --tags TAG [TAG ...] labels --loud shout hardware:" in text
    assert text.endswith("--gait {walk,run} how to move (default: walk)")


@pytest.mark.parametrize("section", [RunOptions, StudyOptions, LaunchOptions])
def test_train_has_a_flag_for_every_option(section, cli):
    words = cli("train --help").out.split()
    assert section.model_fields
    for key in section.model_fields.keys() - {"conventions"}:  # Only a stored run sets those.
        flag = "--" + key.replace("_", "-")
        assert flag in words or f"{flag}," in words
