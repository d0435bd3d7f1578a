import gymnasium
import pytest

import sb3_mujoco as sm
from sb3_mujoco.algorithms.table import ALGORITHMS
from tests.user_tasks import Cart

MUJOCO_IDS = [
    spec.id
    for spec in gymnasium.registry.values()
    if "gymnasium.envs.mujoco." in str(spec.entry_point) and spec.version in (4, 5)
]


@pytest.mark.parametrize(
    ("algo", "preset"),
    [
        (algo, preset)
        for algo, known in ALGORITHMS.items()
        for preset in known.preset_sets or [None]
    ],
)
def test_every_mujoco_task_has_a_preset_and_others_a_default(algo, preset, messages):
    assert len(MUJOCO_IDS) == 22
    for env in [
        *MUJOCO_IDS,
        "dmc-cheetah-run",
        "dmc-dog-run",
        "dmc-manipulation-reach_site_features",
        Cart,
    ]:
        assert sm.load_config(algo, env, preset=preset).n_timesteps >= 100_000
    assert messages() == []
    sm.load_config(algo, "Pendulum-v1", preset=preset)
    (message,) = messages()
    assert message.endswith(".yml has no entry for Pendulum-v1: using `default`.")


@pytest.mark.parametrize(
    ("changes", "frames"),
    [
        ({}, 1000),
        ({"eval_env_kwargs": {"randomize": False}}, 1000),
        ({"eval_env_kwargs": {"episode_length": 50}}, 50),
        ({"episode_length": 2000}, 2000),
    ],
)
@pytest.mark.parametrize("env", ["Walker2d-v5", "dmc-reacher-hard"])
def test_a_preset_with_short_episodes_is_scored_on_whole_ones(env, changes, frames):
    assert sm.load_config("xqc", env, **changes).eval_env_kwargs["episode_length"] == frames
