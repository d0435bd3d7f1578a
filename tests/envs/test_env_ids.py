import gymnasium
import pytest
from dm_control import suite

import sb3_mujoco as sm
from sb3_mujoco.envs.sources.dm_control_suite import DMC_TASKS
from sb3_mujoco.errors import ConfigError
from tests.support import python
from tests.user_code import Counter


def resolve(spelling):
    return sm.load_config("sac", spelling).env


def test_the_task_list_is_the_suite():
    assert sorted(DMC_TASKS.values()) == sorted(suite.ALL_TASKS)


@pytest.mark.parametrize(
    ("env_id", "spellings"),
    [
        ("dmc-cheetah-run", "cheetah-run cheetah_run cheetah/run dmc_cheetah_run dm.cheetah.run"),
        ("dmc-cheetah-run", "dm_control/cheetah-run-v0 DMC-Cheetah-Run"),
        ("dmc-ball_in_cup-catch", "ball_in_cup_catch cup-catch"),
        ("dmc-finger-turn_hard", "finger-turn-hard"),
        ("dmc-humanoid_CMU-run", "humanoid_cmu_run"),
        ("HalfCheetah-v5", "halfcheetah-v5 HalfCheetah"),
    ],
)
def test_spellings_resolve_to_one_id(env_id, spellings):
    assert {resolve(spelling) for spelling in spellings.split()} == {env_id}


def test_a_registered_id_wins_over_a_loose_spelling(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("cheetah-run", Counter)
    monkeypatch.setitem(gymnasium.registry, "cheetah-run", spec)
    assert isinstance(sm.make_env("cheetah-run").unwrapped, Counter)


def test_a_misspelt_id_gets_the_closest_one():
    with pytest.raises(ConfigError, match="Did you mean 'dmc-cheetah-run'"):
        resolve("dmc-cheeta-run")


@pytest.mark.slow
@pytest.mark.parametrize("imports", ["sb3_mujoco, gymnasium", "gymnasium, sb3_mujoco"])
def test_importing_the_package_registers_the_suite(imports):
    program = f"import {imports}; print(gymnasium.make('dmc-cheetah-run').reset()[0].shape)"
    assert python("-c", program) == ("(17,)\n", "")
