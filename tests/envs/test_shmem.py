"""ShmemVecEnv in the place of SB3's SubprocVecEnv. SB3's own VecEnvs are the truth."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.vec_env import DummyVecEnv

import sb3_mujoco as sm
from sb3_mujoco.errors import ConfigError
from tests.support import assert_equal, python
from tests.user_code import Counter

pytestmark = pytest.mark.slow


def counter_with(action_space):
    """A function that makes a Counter, which gives each action back in its info."""

    def make():
        env = Counter(length=2)
        env.action_space = action_space
        return env

    return make


@pytest.mark.parametrize(
    "space",
    [
        spaces.Dict(gear=spaces.Discrete(9), pedals=spaces.Dict(gas=spaces.Box(0, 1, (2,)))),
        spaces.Tuple((spaces.Discrete(9), spaces.Box(0, 1, (3,)))),
    ],
    ids=["dict", "tuple"],
)
def test_each_env_gets_its_own_structured_action(space):
    space.seed(0)
    actions = [[space.sample() for _ in range(3)] for _ in range(3)]

    def play(env):
        return env.reset(), [env.step(row) for row in actions]

    factories = [counter_with(space)] * 3
    with closing(sm.ShmemVecEnv(factories, n_workers=2)) as env:
        assert_equal(play(env), play(DummyVecEnv(factories)))
        with pytest.raises(ValueError, match="Expected 3 actions"):
            env.step(actions[0][:2])


@pytest.mark.parametrize(
    ("arguments", "keywords"), [(["spawn"], {}), ([1], {"start_method": "fork"})]
)
def test_a_start_method_is_taken_by_position_or_by_name(arguments, keywords, messages):
    with closing(sm.ShmemVecEnv([Counter], *arguments, **keywords)) as env:
        assert env.reset().tolist() == [[1]]
    assert env.closed
    assert sum("does not fork" in text for text in messages()) == len(keywords)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([Counter], "spoon"), "cannot find context for 'spoon'.*forkserver"),
        (([Counter], "spawn", "spawn"), "by position and by name"),
        (([],), "env_fns is empty"),
    ],
)
def test_senseless_arguments_are_refused(arguments, cause):
    with pytest.raises(ConfigError, match=cause):
        sm.ShmemVecEnv(*arguments)


def test_functions_that_return_one_env_give_a_copy_each():
    one = Counter()
    with closing(sm.ShmemVecEnv([lambda: one] * 2, 1)) as env:
        env.reset()
        assert env.step(np.zeros((2, 1)))[0].tolist() == [[2], [2]]
        with pytest.warns(UserWarning, match="render mode is None"):
            assert env.get_images() == [None, None]


def test_a_worker_knows_an_id_that_the_script_has_registered():
    Path("script.py").write_text(
        "import gymnasium, sb3_mujoco as sm\n"
        "from stable_baselines3.common.env_util import make_vec_env\n"
        "from tests.user_code import Counter\n"
        "class Mine(Counter): pass\n"
        "gymnasium.register('Mine-v0', lambda: Mine(reward=7))\n"
        "env = make_vec_env('Mine-v0', 1, vec_env_cls=sm.ShmemVecEnv)\n"
        "print(env.get_attr('reward'))\n"
        "env.close()\n"
    )
    assert python("script.py")[0] == "[7]\n"
