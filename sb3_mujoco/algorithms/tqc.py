"""Truncated Quantile Critics: SAC with critics that each give Q quantiles of the return."""

import sb3_contrib
from sb3_contrib.tqc.policies import TQCPolicy

from sb3_mujoco.algorithms.base.fast_off_policy import FastOffPolicy
from sb3_mujoco.algorithms.updates.eager.matmul import Matmul
from sb3_mujoco.algorithms.updates.eager.tqc_update import TQCUpdate


class TQC(FastOffPolicy, sb3_contrib.TQC):
    """sb3-contrib's TQC, with all its arguments, `precision` and `fast`. Its models load there."""

    _plain_policy = TQCPolicy

    def _new_update(self, matmul: Matmul) -> TQCUpdate:
        return TQCUpdate(self, matmul)
