"""A critic that sees more than the actor. The truth for the fast path is SB3's or autograd's."""

import numpy as np
import pytest
import torch

import sb3_mujoco as sm
from sb3_mujoco.errors import ConfigError, InputError
from tests.support import TINY, tiny
from tests.user_tasks import Busy

SEEN, PRIVILEGED = 11, 2
CLASSES = {"sac": sm.SAC, "ppo": sm.PPO, "xqc": sm.XQC, "flashsac": sm.FlashSAC}


def trained(algo, timesteps, **kwargs):
    env = sm.make_vec_env(Busy, 2, privileged=True, randomize={"body_mass": {"scale": [1, 2]}})
    keys = {**TINY[algo], "policy_kwargs": {"net_arch": [16, 16]}, "precision": "fp32"}
    return CLASSES[algo]("MlpPolicy", env, seed=0, device="cpu", **keys, **kwargs).learn(timesteps)


def test_observations_end_with_the_privileged_numbers_of_the_same_moment():
    venv = sm.make_vec_env(Busy, 2, seed=0, privileged=True, frame_stack=2, episode_length=3)
    steps = [venv.reset()[0, -1]]
    for _ in range(3):
        observations, _, _, infos = venv.step(np.zeros((2, 2)))
        steps.append(observations[0, -1])
    assert observations.shape == (2, 2 * SEEN + PRIVILEGED)
    assert (steps, infos[0]["terminal_observation"][-2:].tolist()) == ([0, 1, 2, 0], [1, 3])
    assert sm.make_vec_env(Busy).observation_space.shape == (SEEN,)


@pytest.mark.parametrize(
    ("algo", "kind"),
    [*((algo, "compiled") for algo in CLASSES), ("sac", "eager"), ("ppo", "eager")],
)
def test_the_fast_path_takes_the_steps_of_the_plain_code(algo, kind):
    timesteps = 64 if algo == "ppo" else 44
    fast, plain = trained(algo, timesteps, update_kind=kind), trained(algo, timesteps, fast=False)
    assert (fast.active_update, fast._n_updates) == (kind, plain._n_updates)
    assert fast._n_updates > 1
    torch.testing.assert_close(
        fast.policy.state_dict(), plain.policy.state_dict(), atol=2e-4, rtol=1e-4
    )


@pytest.mark.parametrize("algo", CLASSES)
def test_only_the_critic_depends_on_them_and_the_saved_policy_needs_none(algo):
    model = trained(algo, 64)
    one = np.random.default_rng(0).normal(size=(4, SEEN + PRIVILEGED)).astype(np.float32)
    other = np.hstack((one[:, :SEEN], one[:, SEEN:] + 5))
    model.save("model.zip")
    actions = model.predict(one, deterministic=True)[0]
    for each in (model, CLASSES[algo].load("model.zip", device="cpu")):
        for observations in (other, one[:, :SEEN]):
            np.testing.assert_array_equal(
                each.predict(observations, deterministic=True)[0], actions
            )
    np.testing.assert_allclose(model.policy.predict(other, deterministic=True)[0], actions, 0, 1e-5)

    def values(observations):
        x, a, policy = torch.tensor(observations), torch.tensor(actions), model.policy
        if algo == "ppo":
            return policy.predict_values(x)
        return policy.critic(x, a)[0] if algo == "sac" else policy.critics[0](torch.cat((x, a), 1))

    assert not torch.allclose(values(one), values(other))


@pytest.mark.parametrize(("algo", "changes"), [("td3", {}), ("sac", {"privileged": False})])
def test_a_run_that_does_not_use_them_says_so(messages, algo, changes):
    agent = sm.load_agent(sm.train(tiny(algo, Busy, **changes)), trust=True)
    assert agent.model.observation_space.shape == (SEEN,)
    assert "No network of this agent sees what observe_privileged gives." in messages()


def test_an_export_for_stock_sb3_is_refused():
    agent = sm.load_agent(sm.train(tiny("sac", Busy)), trust=True)
    with pytest.raises(InputError, match="privileged observations, which stock SB3"):
        sm.export_agent(agent, "for_zoo", "sb3")


def test_what_would_show_them_to_the_actor_is_refused():
    from stable_baselines3.sac.policies import SACPolicy

    env = sm.make_vec_env(Busy, privileged=True)
    for build in (
        lambda: sm.TD3("MlpPolicy", env),
        lambda: sm.SAC(type("Mine", (SACPolicy,), {}), env),
        lambda: sm.SAC("MlpPolicy", env, policy_kwargs={"share_features_extractor": True}),
        lambda: sm.train(tiny("a2c", Busy, privileged=True)),
    ):
        with pytest.raises(ConfigError, match="would show the privileged observations"):
            build()
    with pytest.raises(ConfigError, match="needs a Task with the method observe_privileged"):
        sm.make_vec_env("dmc-cheetah-run", privileged=True)
