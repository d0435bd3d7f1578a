"""Runs in a process of its own: RL Zoo's scripts, with a record of what its enjoy.py does."""

import json
import sys

import numpy as np
from rl_zoo3 import enjoy, train
from stable_baselines3.common.vec_env import DummyVecEnv

STEPS = []


def step_wait(self, original=DummyVecEnv.step_wait):
    """Notes the raw observation that each action answered."""
    observation = self._obs_from_buf()[0]
    result = original(self)
    STEPS.append((observation.tolist(), np.asarray(self.actions[0]).tolist(), bool(result[2][0])))
    return result


if __name__ == "__main__":
    played = []
    for line in sys.argv[1:]:
        command, *sys.argv[1:] = line.split()
        if command == "train":
            train.train()
        else:
            DummyVecEnv.step_wait = step_wait
            enjoy.enjoy()
            played.append(STEPS.copy())
            STEPS.clear()
            DummyVecEnv.step_wait = step_wait.__defaults__[0]
    print(json.dumps(played))
