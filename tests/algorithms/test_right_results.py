"""What a long run keeps, the scale of its rewards, and bad numbers from an env."""

import gymnasium
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecNormalize

import sb3_mujoco as sm
from sb3_mujoco.algorithms.base.return_scale import ReturnScale
from sb3_mujoco.algorithms.nn.categorical_policy import VALUE_LIMIT
from sb3_mujoco.errors import DivergedError
from tests.support import assert_equal, table, tiny
from tests.training.test_resume import check_exact


class Clock(gymnasium.Env):
    """Its observation and its reward count its steps, and the step `odd` gives `bad` instead."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,))
    action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def __init__(self, odd=0, bad=(0, 0)):
        self.time, self.odd, self.bad = 0, odd, bad

    def reset(self, *, seed=None, options=None):
        return np.float32([self.time]), {}

    def step(self, action):
        self.time += 1
        seen, reward = self.bad if self.time == self.odd else (self.time, self.time)
        return np.float32([seen]), reward, False, False, {}


def filled(steps, cls=sm.SAC, **keys):
    keys |= {"buffer_size": 320, "learning_starts": 10**6, "policy_kwargs": {"net_arch": [4]}}
    return cls("MlpPolicy", Clock(), fast=False, **keys).learn(steps).replay_buffer


def test_a_kept_share_spans_the_whole_run_and_the_rest_is_the_newest():
    times = np.sort(filled(6400, kept_share=0.4).observations.ravel())
    assert len(set(times)) == 320
    assert times[-160:].tolist() == list(range(6240, 6400))
    assert times[0] == 0
    assert np.histogram(times[:128], [0, 100, 1000, 6000])[0].min() > 0


@pytest.mark.parametrize("cls", [sm.SAC, sm.TQC, sm.TD3])
def test_without_the_key_the_buffer_is_sb3s(cls):
    assert sorted(filled(400, cls).observations.ravel()) == list(range(80, 400))


@pytest.mark.parametrize("steps", [330, 1000, 2015])
def test_no_n_step_return_jumps_from_one_time_to_another(steps):
    batch = filled(steps, kept_share=0.4, n_steps=3, gamma=0.5).sample(4000)
    start, lengths = batch.observations, batch.next_observations - batch.observations
    assert set(lengths.ravel().tolist()) == {1, 2, 3}
    assert torch.equal(batch.rewards, sum((lengths > k) * (start + k + 1) / 2**k for k in range(3)))
    assert torch.equal(batch.discounts, 0.5**lengths)
    assert not batch.dones.any()


@pytest.mark.parametrize(("algo", "n_envs"), [("xqc", 2), ("flashsac", 1), ("sac", 3)])
def test_a_run_of_many_buffers_resumes_exactly(hook, algo, n_envs):
    assert tiny(algo).algo_kwargs["kept_share"] > 0
    keys = {"buffer_size": 42, "n_timesteps": 300, "n_envs": n_envs}
    check_exact(hook, algo, "dmc-cartpole-swingup", stops=(50, 133, 260), **keys)


def scale_after(rewards, length, gamma=0.99):
    scale = ReturnScale()
    for time, reward in enumerate(rewards, 1):
        is_cut = time % length == 0
        scale.observe(np.array([reward]), np.array([is_cut]), [0] * is_cut, gamma)
    return scale.divisor(VALUE_LIMIT)


@pytest.mark.parametrize("length", [1, 20, 50, 1000])
def test_the_atoms_hold_the_value_of_an_episode_that_a_time_limit_cuts(length):
    """A reward of 1 for ever is worth 100."""
    assert 100 / scale_after(np.ones(2000), length) == pytest.approx(VALUE_LIMIT, rel=0.02)


@pytest.mark.parametrize("when", [0, 20, 2500])
def test_one_outlier_leaves_the_scale_as_it_is(when):
    rewards = -np.random.default_rng(0).random(3000)
    usual, rewards[when] = scale_after(rewards, 200), -10_000
    assert scale_after(rewards, 200) == pytest.approx(usual, rel=0.1)


def test_deterministic_actions_come_from_the_averaged_actor():
    model = sm.XQC(
        "MlpPolicy",
        "Pendulum-v1",
        0.01,
        actor_average=50,
        learning_starts=9,
        seed=0,
        policy_kwargs={"net_arch": [64, 64]},
    )
    policy, rows = model.learn(200).policy, torch.randn(64, 3)
    policy.set_training_mode(False)
    averaged, latest = (net(rows)[:, :1].tanh() for net in (policy.average_actor, policy.actor))
    actions = model.predict(rows.numpy(), deterministic=True)[0]
    assert_equal(
        actions, 2 * averaged, compare=lambda a, b, **_: np.testing.assert_allclose(a, b, atol=1e-4)
    )
    assert abs(averaged - latest).max() > 0.03


@pytest.mark.parametrize("bad", [(0, np.nan), (0, np.inf), (np.nan, 0), (-np.inf, 0)])
@pytest.mark.parametrize("cls", [sm.SAC, sm.TD3, sm.TQC, sm.XQC, sm.FlashSAC, sm.PPO])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_number_that_is_not_finite_is_an_error(cls, bad):
    keys = {"n_steps": 16} if cls is sm.PPO else {"learning_starts": 8}
    model = cls("MlpPolicy", Clock(12, bad), batch_size=8, policy_kwargs={"net_arch": [4]}, **keys)
    with pytest.raises(DivergedError, match="NaN or infinite"):
        model.learn(32)
    assert all(weights.isfinite().all() for weights in model.policy.parameters())


class Meddler(BaseCallback):
    def __init__(self, change):
        super().__init__()
        self.change = change

    def _on_step(self):
        self.change(self.model.policy, self.n_calls)
        return True

    def _on_rollout_end(self):
        buffer = self.model.rollout_buffer
        self.stored = np.stack([buffer.log_probs, buffer.values, buffer.rewards, buffer.returns])


@pytest.mark.parametrize(
    "change",
    [
        lambda policy, n: policy.log_std.data.fill_(-0.02 * n),
        lambda policy, n: policy.value_net.bias.data.add_(1),
        lambda policy, n: n == 9 and policy.value_net.register_forward_hook(lambda *x: x[2] + 5),
    ],
    ids=["noise", "values", "hook"],
)
@pytest.mark.parametrize("kind", ["compiled", "eager"])
def test_ppo_stores_what_sb3_stores_when_a_callback_changes_the_policy(change, kind):
    stored = []
    for cls, keys in ((sb3.PPO, {}), (sm.PPO, {"update_kind": kind})):
        env, callback = gymnasium.make("Pendulum-v1", max_episode_steps=10), Meddler(change)
        cls("MlpPolicy", env, n_steps=32, batch_size=32, seed=0, **keys).learn(32, callback)
        stored.append(callback.stored)
    np.testing.assert_allclose(*stored, atol=1e-3)


class Flagged(Clock):
    """Each episode has ten frames, and the flag is set in some of the early ones."""

    def __init__(self, flag: str, frames: int):
        super().__init__()
        self.flag, self.frames = flag, frames

    def step(self, action):
        info = {self.flag: float(self.time % 10 < self.frames)}
        return *super().step(action)[:3], self.time % 10 == 0, info


@pytest.mark.parametrize(
    ("flag", "frames", "rate"),
    [("success", 1, 1), ("success", 0, 0), ("solved", 6, 1), ("solved", 5, 0)],
)
@pytest.mark.parametrize("repeat", [1, 2])
def test_a_success_is_what_meta_world_and_myosuite_count_as_one(flag, frames, rate, repeat, capsys):
    keys = {"env_kwargs": {"flag": flag, "frames": frames}, "action_repeat": repeat}
    run = sm.train(tiny(env=Flagged, n_timesteps=10, verbose=1, **keys))
    assert run.evaluations[-1]["success_rate"] == rate
    assert f"success rate {100 * rate}%" in capsys.readouterr().out
    assert {row["is_success"] for row in table(run, "episodes")} == {str(rate)}


@pytest.mark.parametrize("n_steps", [1, 3])
def test_float64_states_are_stored_in_half_the_memory_and_give_the_same_weights(n_steps):
    def model():
        keys = {"policy_kwargs": {"net_arch": [8]}, "buffer_size": 200, "n_steps": n_steps}
        return sm.SAC("MlpPolicy", gymnasium.make("Hopper-v5"), seed=0, **keys)

    small, wide = model().learn(130), model()
    for name in ("observations", "next_observations"):
        assert getattr(small.replay_buffer, name).nbytes == 200 * 11 * 4
        setattr(wide.replay_buffer, name, np.zeros((200, 1, 11)))
    assert_equal(small.policy.state_dict(), wide.learn(130).policy.state_dict())


def test_a_normalizer_gets_all_the_digits_of_stored_states():
    env = VecNormalize(sm.make_vec_env("Hopper-v5", 1))
    assert sm.SAC("MlpPolicy", env, buffer_size=9).replay_buffer.observations.dtype == np.float64
