import gymnasium
import pytest

import sb3_mujoco as sm
from sb3_mujoco.algorithms.table import ALGORITHMS
from tests.user_tasks import Cart

MUJOCO_IDS = [
    spec.id
    for spec in gymnasium.registry.values()
    if "gymnasium.envs.mujoco." in str(spec.entry_point)
    and spec.version in (4, 5)
    and spec.id != "Pusher-v4"  # It needs MuJoCo 2.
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
    assert len(MUJOCO_IDS) == 21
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
def test_a_preset_with_short_episodes_is_scored_on_whole_ones(changes, frames):
    config = sm.load_config("sac", "dmc-finger-turn_hard", **changes)
    assert config.eval_env_kwargs["episode_length"] == frames


@pytest.mark.parametrize(
    ("env", "repeat", "gamma", "norm"),
    [
        ("dmc-cheetah-run", 2, 0.99, "layer"),  # 0.01 s
        ("dmc-walker-run", 1, None, "layer"),  # 0.025 s
        ("dmc-humanoid-run", 1, None, "batch"),  # 21 actions
        ("Hopper-v5", 1, 0.995, "layer"),  # 0.008 s
    ],
)
def test_xqcs_presets_follow_from_the_task(env, repeat, gamma, norm):
    config = sm.load_config("xqc", env)
    keys = config.algo_kwargs
    assert (config.action_repeat, keys.get("gamma"), keys["policy_kwargs"]["norm"]) == (
        repeat,
        gamma,
        norm,
    )


def test_a_users_task_gets_the_rules_and_no_repeat():
    config = sm.load_config("xqc", Cart, env_kwargs={"control_timestep": 0.01})
    assert (config.action_repeat, config.algo_kwargs["gamma"]) == (1, 0.995)
