"""What the rest of the package needs to know about an algorithm. It imports nothing heavy."""

import enum
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class Kind(enum.Enum):
    """Which of SB3's training loops an algorithm has."""

    OFF_POLICY = enum.auto()
    ON_POLICY = enum.auto()
    #: It plays perturbed copies of its policy, one after another in one env.
    EVOLUTION = enum.auto()


class Range(NamedTuple):
    """The values that a key may have, ends included. In a list or a mapping, each must."""

    low: float
    high: float = math.inf


SHARE, COUNT, NOT_NEGATIVE = Range(0, 1), Range(1), Range(0)
#: Of the keys that mean the same in every algorithm that has them.
COMMON_RANGES = {
    **dict.fromkeys(("gamma", "tau", "gae_lambda"), SHARE),
    **dict.fromkeys(("batch_size", "buffer_size", "n_critics", "n_epochs", "n_steps"), COUNT),
    **dict.fromkeys(("net_arch", "policy_delay", "target_update_interval", "train_freq"), COUNT),
    "learning_starts": NOT_NEGATIVE,
    "gradient_steps": Range(-1),
}


@dataclass(frozen=True)
class Algorithm:
    #: As a dotted path, so that listing the algorithms is instant.
    class_path: str
    summary: str
    kind: Kind
    actions: Literal["continuous", "discrete", "any"] = "continuous"
    #: Its presets and its search space are in `hyperparams/<name>.yml`. If it has several sets of
    #: presets, these are their names: the first is that file, and each other `<name>_<set>.yml`.
    preset_sets: tuple[str, ...] = ()
    #: When it gains from several threads: always, or from a wide `net_arch`, as the default may be.
    threads: Literal["always", "wide by default", "narrow by default"] = "narrow by default"
    #: Beside `COMMON_RANGES`, for its own keys and those of its policy.
    ranges: Mapping[str, Range] = field(default_factory=dict)
    #: What it changes as it trains, beside SB3's counters and what SB3 saves with torch.
    resume_attributes: tuple[str, ...] = ()
    #: The class of stock SB3 or sb3-contrib that loads its zips, if there is one.
    stock_class_path: str | None = None
    #: Whether the attributes in a bare zip are those of one of its models.
    recognizes: Callable[[Mapping[str, object]], bool] = lambda attributes: False

    def range_of(self, key: str) -> Range | None:
        return self.ranges.get(key) or COMMON_RANGES.get(key)
