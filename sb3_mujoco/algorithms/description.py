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
    high: float
    excludes_low: bool = False

    def has(self, value: float) -> bool:
        return self.low <= value <= self.high and not (self.excludes_low and value == self.low)

    def __str__(self) -> str:
        if self.high < math.inf and not self.excludes_low:
            return f"between {self.low:,} and {self.high:,}"
        start = f"{'above' if self.excludes_low else 'at least'} {self.low:,}"
        return start if self.high == math.inf else f"{start} and at most {self.high:,}"


SHARE, WEIGHT, POSITIVE = Range(0, 1), Range(0, 10**6), Range(0, 10**6, excludes_low=True)
#: Of what takes neither time nor memory as it grows, such as an interval.
COUNT, COUNT_OR_NONE = Range(1, 10**15), Range(0, 10**15)
#: Infinity turns such a limit off.
LIMIT = Range(0, math.inf, excludes_low=True)
WIDTH, REPEATS = Range(1, 16_384), Range(1, 10_000)
#: Of the keys that mean the same in every algorithm that has them.
COMMON_RANGES = {
    **dict.fromkeys(("gamma", "tau", "gae_lambda", "recent_share"), SHARE),
    **dict.fromkeys(("exploration_initial_eps", "exploration_final_eps"), SHARE),
    **dict.fromkeys(("ent_coef", "vf_coef", "clip_mean"), WEIGHT),
    **dict.fromkeys(("ent_coef_start", "exploration_fraction"), POSITIVE),
    **dict.fromkeys(("max_grad_norm", "target_kl", "clip_range_vf"), LIMIT),
    **dict.fromkeys(("learning_rate", "clip_range"), Range(0, math.inf)),
    **dict.fromkeys(("buffer_size", "policy_delay", "target_update_interval"), COUNT),
    **dict.fromkeys(("learning_starts", "stats_window_size"), COUNT_OR_NONE),
    **dict.fromkeys(("net_arch", "n_quantiles"), WIDTH),
    **dict.fromkeys(("batch_size", "n_steps", "train_freq"), Range(1, 10**7)),
    "kept_share": Range(0, 0.9),
    "recent_span": Range(0, 1, excludes_low=True),
    "n_critics": Range(1, 1000),
    "n_epochs": REPEATS,
    "gradient_steps": Range(-1, 10**6),
    "sde_sample_freq": Range(-1, 10**15),
    "log_std_init": Range(-20, 20),
    "target_entropy": Range(-(10**6), 10**6),
}
#: A replay buffer looks so many steps ahead.
_N_STEP_RETURNS = Range(1, 1000)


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
    #: Pairs of keys, of which the first must be below the second.
    smaller_and_larger: tuple[tuple[str, str], ...] = ()
    #: What it changes as it trains, beside SB3's counters and what SB3 saves with torch.
    resume_attributes: tuple[str, ...] = ()
    #: The class of stock SB3 or sb3-contrib that loads its zips, if there is one.
    stock_class_path: str | None = None
    #: Other algorithms, and globs of the tasks on which their presets score far more than its own.
    outscored_by: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: Whether the attributes in a bare zip are those of one of its models.
    recognizes: Callable[[Mapping[str, object]], bool] = lambda attributes: False

    def range_of(self, key: str) -> Range | None:
        if key == "n_steps" and self.kind is Kind.OFF_POLICY:
            return _N_STEP_RETURNS
        return self.ranges.get(key) or COMMON_RANGES.get(key)
