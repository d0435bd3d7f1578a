"""Each task of the `batch` back end is the task that `dummy` takes from dm_control or Gymnasium."""

from contextlib import closing

import numpy as np
import pytest

import sb3_mujoco as sm
from sb3_mujoco.envs.tasks.table import BATCHED_TASKS
from tests.support import assert_close, random_actions, whole_steps


@pytest.mark.parametrize("env_id", BATCHED_TASKS)
def test_it_gives_what_dummy_gives(env_id):
    def play(back_end):
        options = {"action_repeat": 2, "episode_length": 49}
        with closing(sm.make_vec_env(env_id, 2, seed=5, vec_env=back_end, **options)) as env:
            actions = [1.2 * action for action in random_actions(env, 55)]
            return env.reset(), whole_steps(env, actions)

    assert_close(play("batch"), play("dummy"))
