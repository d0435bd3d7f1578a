"""Finding names in a user's class that were meant to override one of ours, and so do nothing."""

import difflib
import inspect
import logging
import re
from contextlib import suppress

logger = logging.getLogger(__name__)

_LIBRARIES = ("sb3_mujoco.", "sb3_contrib.", "stable_baselines3.", "builtins", "abc", "typing")
_SHORTEST_STEM = 6


def warn_of_misspelled_overrides(cls: type) -> None:
    """Such a name is close to an inherited one, and its classes never mention it again."""
    own = [each for each in cls.__mro__ if not each.__module__.startswith(_LIBRARIES)]
    inherited = {name for each in cls.__mro__ if each not in own for name in vars(each)}
    for each in own:
        for name in sorted(vars(each).keys() - inherited):
            meant = None if name.startswith("__") else _closest(name, inherited - vars(each).keys())
            if meant and _count_mentions(name, own) == 1:
                logger.warning(
                    "%s.%s overrides nothing. Did you mean '%s'?", each.__name__, name, meant
                )


def _closest(name: str, known: set[str]) -> str | None:
    """As `terminated` is to `terminate`, or `observe` to `observation`."""
    with_its_stem = (x for x in known if len(x) > _SHORTEST_STEM and name.startswith(x[:-1]))
    close = difflib.get_close_matches(name, known, 1, 0.85)
    return next(iter(close), None) or max(with_its_stem, key=len, default=None)


def _count_mentions(name: str, classes: list[type]) -> int:
    count = 0
    for cls in classes:
        with suppress(OSError, TypeError):  # One that was typed at a prompt has no source.
            count += len(re.findall(rf"\b{name}\b", inspect.getsource(cls)))
    return count
