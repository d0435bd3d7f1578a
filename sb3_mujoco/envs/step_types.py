"""The types of what envs take and return."""

import copy
from typing import SupportsFloat, TypeAlias, TypeVar

import gymnasium
import numpy as np
from gymnasium.core import ActType, ObsType

_Observed = TypeVar("_Observed")

#: Keys of `info`: how a named term of the reward starts, whether the episode is a success, and what
#: only the critic may see.
TERM_PREFIX, SUCCESS, PRIVILEGED = "reward_", "is_success", "privileged_observation"
#: More of them: that the physics has blown up, and the level at which the episode began.
DIVERGED, LEVEL = "physics_diverged", "curriculum_level"
_UNCHANGING = (float, int, str, np.generic)

Info: TypeAlias = dict[str, object]
#: An array or a dict of observations, with or without a leading axis over envs.
Observation: TypeAlias = np.ndarray | dict[str, "Observation"]
#: The observation, the reward, terminated, truncated and the info.
Step: TypeAlias = tuple[_Observed, SupportsFloat, bool, bool, Info]
#: A wrapper that leaves the types of observations and actions as they are.
SameSpacesWrapper: TypeAlias = gymnasium.Wrapper[ObsType, ActType, ObsType, ActType]


def copied(info: Info) -> Info:
    """With no object that its env may go on to change."""
    return {key: x if isinstance(x, _UNCHANGING) else copy.deepcopy(x) for key, x in info.items()}
