"""TD3, and DDPG, which is TD3 with one critic, no delay and no smoothing."""

import stable_baselines3 as sb3
from stable_baselines3.common.preprocessing import get_action_dim
from stable_baselines3.td3.policies import TD3Policy

from sb3_mujoco.algorithms.base.fast_off_policy import FastOffPolicy
from sb3_mujoco.algorithms.updates.interface import Phase, StepNoise
from sb3_mujoco.algorithms.updates.problems import TD3Problem, TD3Settings, layers_of


class TD3(FastOffPolicy, sb3.TD3):
    """SB3's TD3, with all its arguments, `precision` and `fast`. Its models load in stock SB3."""

    _plain_policy = TD3Policy

    def _phase(self, index: int) -> Phase:
        is_due = self._n_updates % self.policy_delay == 0
        return Phase(actor_due=is_due, targets_due=is_due)

    def _draw_noise(self, noise: StepNoise, phase: Phase) -> None:
        noise.later.normal_(0, self.target_policy_noise)
        noise.later.clamp_(-self.target_noise_clip, self.target_noise_clip)

    def _settings(self) -> TD3Settings:
        return TD3Settings(self._update_batch_size, self.tau)

    def _problem(self) -> TD3Problem:
        return TD3Problem(
            settings=self._settings(),
            actor=layers_of(self.actor),
            target_actor=layers_of(self.actor_target),
            critics=layers_of(*self.critic.q_networks),
            target_critics=layers_of(*self.critic_target.q_networks),
            activation=self.policy.activation_fn,
            optimizers=self._optimizers(),
            n_actions=get_action_dim(self.action_space),
        )


class DDPG(TD3, sb3.DDPG):
    """SB3's DDPG, with all its arguments, `precision` and `fast`. Its models load in stock SB3."""
