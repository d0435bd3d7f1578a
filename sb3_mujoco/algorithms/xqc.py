"""XQC: the categorical core, on plain networks with a normalization before each activation.

Palenicek, Vogt, Watson, Posner and Peters, "XQC: Well-conditioned Optimization Accelerates Deep
Reinforcement Learning", arXiv 2509.25174.
"""

import itertools
from functools import partial
from typing import Any, ClassVar, Literal

from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from torch import Tensor, nn

from sb3_mujoco.algorithms.base.categorical import CategoricalSAC
from sb3_mujoco.algorithms.nn.categorical_policy import CategoricalPolicy
from sb3_mujoco.algorithms.nn.normalized_layers import BatchNorm, RunningNorm, with_batch_statistics
from sb3_mujoco.algorithms.replay.transitions import Transitions

_EPS = 1e-3


class XQCPolicy(CategoricalPolicy):
    """:param norm: `batch` is the paper's. With `layer`, each row is normalized by itself, which
    needs less arithmetic and adds no noise to the values.
    """

    default_net_arch: ClassVar = {"pi": [256] * 4, "qf": [512] * 4}
    squashes_log_std = False

    def __init__(
        self, *args: Any, norm: Literal["batch", "layer"] = "batch", **kwargs: Any
    ) -> None:
        if norm not in ("batch", "layer"):
            raise ValueError(f"norm must be batch or layer, not {norm!r}.")
        self.norm, self.has_batch_norm = norm, norm == "batch"
        super().__init__(*args, **kwargs)

    def trunk(self, n_inputs: int, widths: list[int], momentum: float) -> list[nn.Module]:
        norm = partial(BatchNorm, eps=_EPS, momentum=momentum, keeps_length=False)
        # The next BatchNorm would undo a shift, and Adam would follow its gradient's rounding.
        layers: list[nn.Module] = [
            norm(n_inputs, shifts=False) if self.has_batch_norm else RunningNorm(n_inputs, _EPS)
        ]
        for before, width in itertools.pairwise([n_inputs, *widths]):
            layers += [
                nn.Linear(before, width, bias=not self.has_batch_norm),
                norm(width) if self.has_batch_norm else nn.LayerNorm(width),
                self.activation_fn(),
            ]
        return layers


class XQC(CategoricalSAC):
    """The defaults are the paper's, but for a learning rate that stays constant.

    `CategoricalSAC` explains its own arguments. It also takes `precision`, `fast` and SB3's usual
    ones.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = dict.fromkeys(
        ("MlpPolicy", "CnnPolicy", "MultiInputPolicy"), XQCPolicy
    )

    def __init__(
        self,
        policy: str | type[XQCPolicy],
        env: GymEnv | str,
        learning_rate: float | Schedule = 3e-4,
        *,
        learning_starts: int = 5000,
        batch_size: int = 256,
        gradient_steps: int = 2,
        tau: float = 0.005,
        policy_delay: int = 3,
        target_entropy_per_action: float = -0.5,
        hold_noise: int = 1,
        fit_returns: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            policy,
            env,
            learning_rate,
            learning_starts=learning_starts,
            batch_size=batch_size,
            gradient_steps=gradient_steps,
            tau=tau,
            policy_delay=policy_delay,
            target_entropy_per_action=target_entropy_per_action,
            hold_noise=hold_noise,
            fit_returns=fit_returns,
            **kwargs,
        )

    def gradient_step(self, batch: Transitions) -> dict[str, Tensor]:
        batch = self.in_rows(batch)
        log = self.step_critics(batch)
        is_due = self._n_updates % self.policy_delay == 0
        if is_due or self.policy.has_batch_norm:  # Its running statistics move at every step.
            head = with_batch_statistics(self.policy.actor, batch.observations)
        return log | self.step_actor(batch, head) if is_due else log
