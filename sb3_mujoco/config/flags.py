"""How an option appears on the command line. The commands derive their parsers from this.

    eval_episodes: Annotated[PositiveInt, Flag(Group.SAVING, "episodes per evaluation")] = 5

gives `--eval-episodes N`. The field's name, type, choices and default are not repeated.
"""

import enum
from dataclasses import KW_ONLY, dataclass


class Group(enum.Enum):
    """The headings of `--help`."""

    #: Without a heading. Commands that train nothing take these flags too, and add them by name.
    GENERAL = ""
    TRAINING = "what to train"
    SAVING = "evaluating and saving"
    LOGGING = "logging"
    HARDWARE = "hardware"
    SEARCH = "hyperparameter search"
    JOBS = "many runs at once"


class Unset(enum.Enum):
    """RL Zoo's ways to give a flag and mean "not set"."""

    IF_NEGATIVE = enum.auto()
    IF_MINUS_ONE = enum.auto()
    IF_EMPTY = enum.auto()


@dataclass(frozen=True)
class Flag:
    """Listed in a field's annotation, it gives the field the flag `--field-name`."""

    group: Group
    help: str
    _: KW_ONLY
    #: Other spellings, such as `-n`.
    aliases: tuple[str, ...] = ()
    #: Without one, it is N for a number, DIR for a path and NAME for text.
    metavar: str | None = None
    #: What happens without the flag, where the field's default is None.
    default: str | None = None
    unset: Unset | None = None
