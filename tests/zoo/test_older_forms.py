"""What older versions of SB3 wrote, and forms that RL Zoo takes."""

import io
import zipfile
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from sb3_contrib import ARS
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import sb3_mujoco as sm
from sb3_mujoco.errors import ConfigError, UntrustedError
from tests.support import tiny, tiny_words

ENV, OBSERVATION = "Pendulum-v1", np.float32([0.6, 0.8, 2])


def without_norm_obs_keys():
    env = VecNormalize(make_vec_env(ENV))
    (model := sb3.PPO("MlpPolicy", env)).save("agent.zip")
    del env.norm_obs_keys
    env.save("vecnormalize.pkl")
    return model


def with_a_device():
    model = sb3.SAC("MlpPolicy", ENV, buffer_size=1)
    model.policy_kwargs["device"] = torch.device("cpu")
    model.target_entropy = np.float32(-1)  # which SB3 stores as a pickle
    model.save("agent.zip")
    return model


def with_the_old_name_of_a_weight():
    (model := ARS("LinearPolicy", ENV, zero_policy=False)).save("new.zip")
    weight = model.policy.action_net[0].weight.detach()
    torch.save({"action_net.weight": weight}, weights := io.BytesIO())
    with zipfile.ZipFile("new.zip") as new, zipfile.ZipFile("agent.zip", "w") as old:
        for name in new.namelist():
            old.writestr(name, weights.getvalue() if name == "policy.pth" else new.read(name))
    return model


@pytest.mark.parametrize(
    "save", [without_norm_obs_keys, with_a_device, with_the_old_name_of_a_weight]
)
def test_an_older_agent_acts_as_it_did(save):
    expected = save().predict(OBSERVATION, deterministic=True)[0]
    agent = sm.load_agent("agent.zip", env=ENV, trust=True)
    np.testing.assert_allclose(agent.predict(OBSERVATION)[0], expected, rtol=1e-5)


@pytest.mark.parametrize("form", ["[dict(pi=[8],vf=[4])]", "dict(shared=[2],pi=[8],vf=[4])"])
def test_older_forms_of_net_arch(form):
    run = sm.train(tiny("ppo", n_timesteps=1, policy_kwargs=f"dict(net_arch={form})"))
    assert sm.load_agent(run).model.policy.net_arch == {"pi": [8], "vf": [4]}


def test_no_stack_is_made_up_against_zoos_config(cli):
    (settings := Path("zoo", ENV)).mkdir(parents=True)
    (settings / "args.yml").write_text(f"{{algo: ppo, env: {ENV}}}")
    (settings / "config.yml").write_text("{n_timesteps: 1}")
    sb3.PPO("MlpPolicy", sm.make_vec_env(ENV, frame_stack=4)).save(f"zoo/{ENV}.zip")
    err = cli("enjoy zoo --trust --no-render", status=2).err
    assert f"takes observations of shape (12,), and {ENV} gives shape (3,)." in err


def test_env_kwargs_apply_before_the_shapes_are_compared(cli):
    key = "exclude_current_positions_from_observation"
    sb3.PPO("MlpPolicy", gymnasium.make("Hopper-v5", **{key: False})).save("bare.zip")
    words = "enjoy bare.zip --env Hopper-v5 --trust --no-render --n-episodes 1"
    cli(words, status=2)
    assert "Score" in cli(words, f"--env-kwargs {key}:False").out


def test_a_checkpoint_within_a_rollout_is_found_by_the_timestep_that_was_asked_for(cli):
    Path("c.yml").write_text("default: {n_timesteps: 1}")
    cli("train", tiny_words("ppo"), "--conf c.yml --save-freq 20")
    words = "enjoy --algo ppo --env dmc-cartpole-swingup --no-render --load-checkpoint"
    assert "at 64 timesteps" in cli(words, "40").err
    cli(words, "41", status=2)


def test_a_wrapper_may_be_a_function():
    wrapper = {"tests.user_code.double_rewards": {"factor": 3}}
    plain, tripled = (sm.make_env(ENV, seed=0, env_wrapper=each) for each in (None, wrapper))
    assert tripled.step([0.0])[1] == 3 * plain.step([0.0])[1]
    run = sm.train(tiny(n_timesteps=2, env_wrapper=wrapper))
    with pytest.raises(UntrustedError):
        sm.load_agent(run)
    assert sm.load_agent(run, trust=True).evaluate().returns == [run.evaluations[0]["mean_return"]]
    with pytest.raises(ConfigError, match="must return a Wrapper"):
        sm.make_env(ENV, env_wrapper="tests.user_code.forget_to_return")
    with pytest.raises(ConfigError, match="not a subclass"):
        tiny(callback={"shutil.rmtree": {"path": "logs"}}).callback[0].resolve(
            object, tiny().importer
        )
