"""Truncated Quantile Critics: SAC with critics that each give quantiles of the return."""

import sb3_contrib
from sb3_contrib.tqc.policies import TQCPolicy

from sb3_mujoco.algorithms.base.soft import FastSoftActorCritic
from sb3_mujoco.algorithms.updates.problems import TQCProblem, TQCSettings


class TQC(FastSoftActorCritic, sb3_contrib.TQC):
    """sb3-contrib's TQC, with all its arguments, `precision` and `fast`. Its models load there."""

    _plain_policy = TQCPolicy

    def _settings(self) -> TQCSettings:
        entropy, dropped = float(self.target_entropy), self.top_quantiles_to_drop_per_net
        return TQCSettings(self._update_batch_size, self.tau, entropy, dropped)

    def _problem(self) -> TQCProblem:
        return TQCProblem(settings=self._settings(), **self._networks())
