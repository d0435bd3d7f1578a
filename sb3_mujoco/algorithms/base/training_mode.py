"""A cheaper `set_training_mode` for policies that stay in one mode."""

from stable_baselines3.common.policies import BasePolicy


class ModeSetter:
    """SB3 sets the mode of every submodule before each rollout, which costs as much as acting."""

    def __init__(self, policy: BasePolicy) -> None:
        self._policy = policy
        #: Off once the policy may have new layers, which come in a mode of their own.
        self.skips_repeats = True

    def __call__(self, mode: bool) -> None:
        if not self.skips_repeats or self._policy.training != mode:
            type(self._policy).set_training_mode(self._policy, mode)
