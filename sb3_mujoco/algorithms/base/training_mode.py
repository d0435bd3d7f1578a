"""A cheaper `set_training_mode` for policies that stay in one mode."""

from functools import partial

from stable_baselines3.common.policies import BasePolicy


def skip_repeated_mode_changes(policy: BasePolicy) -> None:
    """SB3 sets the mode of every submodule before each rollout, which costs as much as acting."""
    policy.set_training_mode = partial(_set_if_changed, policy)  # type: ignore[method-assign]


def _set_if_changed(policy: BasePolicy, mode: bool) -> None:
    if policy.training != mode:
        type(policy).set_training_mode(policy, mode)
