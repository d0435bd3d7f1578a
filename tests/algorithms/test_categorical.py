"""XQC and FlashSAC: the core against hand calculations, and the compiled update against it."""

import copy
import math

import numpy as np
import pytest
import torch
from stable_baselines3.common.utils import LinearSchedule
from torch import nn
from torch.distributions import Normal, TanhTransform, TransformedDistribution

import sb3_mujoco as sm
from sb3_mujoco.algorithms.base.categorical import onto_atoms
from sb3_mujoco.algorithms.base.held_noise import HeldNoise
from sb3_mujoco.algorithms.base.return_scale import ReturnScale
from sb3_mujoco.algorithms.nn.normalized_layers import BatchNorm
from sb3_mujoco.compiler.torch_threads import torch_threads
from sb3_mujoco.errors import ConfigError, DivergedError
from tests.algorithms.parity import assert_same_log
from tests.support import tiny
from tests.user_code import Goal

both = pytest.mark.parametrize("cls", [sm.XQC, sm.FlashSAC])


def build(cls, widths=(19, 11), n_critics=2, norm=None, **changes):
    settings = {"learning_starts": 40, "batch_size": 21, "n_steps": 2, "precision": "fp32"}
    shape = {"net_arch": list(widths), "n_critics": n_critics, "n_atoms": 31}
    shape |= {"norm": norm} if norm else {}
    env = sm.make_vec_env("Hopper-v5", 2, episode_length=15)
    return cls("MlpPolicy", env, seed=0, device="cpu", policy_kwargs=shape, **settings | changes)


def state_of(model):
    optimizers = model.policy.optimizers()
    moments = {
        name: [each["exp_avg"] for each in optimizer.state.values() if each["step"]]
        for name, optimizer in optimizers.items()
    }
    return model.policy.state_dict(), moments


@both
@pytest.mark.parametrize("n_critics", [1, 2, 3])
def test_each_compiled_step_is_autograds_with_the_running_statistics(cls, n_critics):
    ours, theirs = (build(cls, n_critics=n_critics, fast=fast).learn(40) for fast in (True, False))
    margins, n_compared = [], 0
    for relu in (each for each in theirs.policy.modules() if isinstance(each, nn.ReLU)):
        relu.register_forward_pre_hook(lambda _, x: margins.append(x[0].detach().abs().min()))
    for step in range(9):
        margins.clear()
        for model in (ours, theirs):
            model.set_random_seed(step)
            model.train(1, 21)
        if min(margins) < 1e-6:  # Rounding decides whether that unit gets a gradient.
            ours.set_parameters(copy.deepcopy(theirs.get_parameters()))
            continue
        n_compared += 1
        torch.testing.assert_close(state_of(ours), state_of(theirs), atol=2e-5, rtol=1e-3)
        if step >= 2:  # The actor has stepped too.
            assert_same_log(ours, theirs)
    assert n_compared >= 5
    assert (ours.active_update, theirs.active_update) == ("compiled", "eager")
    assert not torch.equal(ours.policy.actor[0].mean, torch.zeros(11))
    rows = np.random.default_rng(0).normal(size=(5, 11))
    for deterministic in (True, False):
        actions = []
        for model in (ours, theirs):
            torch.manual_seed(0)
            actions.append(model.predict(rows, deterministic=deterministic)[0])
        np.testing.assert_allclose(*actions, atol=1e-4)


@pytest.mark.parametrize(("cls", "norm"), [(sm.XQC, None), (sm.XQC, "layer"), (sm.FlashSAC, None)])
def test_a_whole_compiled_run_is_autograds(cls, norm):
    ours, theirs = (
        build(cls, norm=norm, fast=fast, gradient_steps=3).learn(56) for fast in (True, False)
    )
    np.testing.assert_allclose(*(m.replay_buffer.actions[:28] for m in (ours, theirs)), atol=1e-3)
    torch.testing.assert_close(state_of(ours)[0], state_of(theirs)[0], atol=1e-3, rtol=1e-3)


@both
@pytest.mark.parametrize(("precision", "n_critics"), [("fp32", 1), ("bf16", 2)])
def test_one_thread_and_two_give_the_same_weights(cls, precision, n_critics):
    def trained(threads):
        with torch_threads(threads):
            return state_of(build(cls, (70, 70), n_critics, precision=precision).learn(160))

    torch.testing.assert_close(trained(1), trained(2), atol=0, rtol=0)


@both
def test_bf16_gradients_point_the_way_of_fp32s(cls):
    def first_moments(precision):
        model = build(
            cls, (96, 96), batch_size=128, precision=precision, policy_delay=1, learning_rate=1e-9
        )
        model.learn(40).train(3, 128)
        return [torch.cat([x.flatten() for x in each]) for each in state_of(model)[1].values()]

    for ours, exact in list(zip(first_moments("bf16"), first_moments("fp32"), strict=True))[:2]:
        assert 0 < (ours - exact).norm() < 0.2 * exact.norm()


@both
@pytest.mark.parametrize("fast", [True, False])
def test_weights_keep_their_length_and_the_targets_do_not(cls, fast):
    policy = build(cls, fast=fast, learning_rate=0.05, tau=0.3).learn(60).policy
    for layer in (*policy.actor.modules(), *policy.critics.modules()):
        if isinstance(layer, nn.Linear):
            assert layer.weight.norm(dim=1).tolist() == pytest.approx([1] * layer.out_features)
        elif isinstance(layer, BatchNorm | nn.RMSNorm):
            (weights,) = layer.parameters()
            is_kept = weights.square().sum().item() == pytest.approx(weights.shape[-1], rel=1e-5)
            assert is_kept == (cls is sm.FlashSAC)
    assert policy.target_critics[0][1].weight.norm(dim=1).max() < 0.9999


def test_with_layer_norms_the_inputs_are_scaled_as_the_buffer_is_and_the_targets_alike():
    model = build(sm.XQC, norm="layer", learning_starts=200).learn(200)
    model.train(400, 21)
    policy, stored = model.policy, model.replay_buffer.observations[:100].reshape(-1, 11)
    for norm in (policy.actor[0], policy.critics[1][0], policy.target_critics[1][0]):
        assert (abs(norm.running_mean[:11].numpy() - stored.mean(0)) < 0.1 * stored.std(0)).all()
        np.testing.assert_allclose(norm.running_variance[:11], stored.var(0), rtol=0.2)
    torch.testing.assert_close(
        policy.target_critics[0][0].state_dict(), policy.critics[0][0].state_dict()
    )


def test_the_temperature_aims_at_an_entropy_that_falls():
    def surplus(**keys):
        model = build(sm.XQC, policy_delay=1, learning_rate=0, **keys).learn(50)
        log = model.logger.name_to_value
        return log["train/ent_coef_loss"] / log["train/ent_coef"]

    assert surplus(entropy_drop=2) - surplus() == pytest.approx(2 * 3, rel=1e-4)


def test_a_delayed_schedule_ends_where_that_of_xqcs_authors_does():
    model = build(sm.XQC, learning_rate=LinearSchedule(3e-4, 3e-5, 1), delay_schedule=True)
    rates = {k: x.param_groups[0]["lr"] for k, x in model.learn(50).policy.optimizers().items()}
    ends = {"actor_optimizer": 2.1e-4, "critic_optimizer": 3e-5, "ent_coef_optimizer": 2.1e-4}
    assert rates == pytest.approx(ends)


@pytest.mark.parametrize("cls", [sm.XQC, sm.FlashSAC])
def test_the_actors_statistics_move_as_in_the_authors_code(cls):
    """XQC's at each step. FlashSAC's at each of the actor's, and with the next observations."""
    model = build(cls, policy_delay=2, n_steps=1).learn(40)
    model.replay_buffer.observations[:], model.replay_buffer.next_observations[:] = 1, 3
    model.train(6, 21)
    mean = 1 - 0.99**6 if cls is sm.XQC else 2 * (1 - 0.99**3)
    np.testing.assert_allclose(model.policy.actor[0].mean, mean, rtol=1e-5)


def test_returns_are_shared_between_their_two_atoms():
    """The atoms are -5, -2.5, 0, 2.5 and 5. They move to 0.5 + z / 2, and to 4 + z."""
    p = torch.tensor([[0.1, 0.2, 0.3, 0.4, 0.0]] * 2)
    atoms = torch.linspace(-5, 5, 5)
    by_hand = [
        [0, 0.08 + 0.06, 0.02 + 0.14 + 0.24 + 0.12, 0.06 + 0.28, 0],
        [0, 0.04, 0.14, 0.24, 0.58],
    ]
    np.testing.assert_allclose(
        onto_atoms(p, torch.stack((0.5 + atoms / 2, 4 + atoms))), by_hand, atol=1e-6
    )


@pytest.mark.parametrize("fast", [True, False])
def test_a_stored_reward_that_is_nan_is_an_error(fast):
    model = build(sm.XQC, fast=fast).learn(40)
    model.replay_buffer.rewards[:] = np.nan
    with pytest.raises(DivergedError, match="critic_loss is nan"):
        model.train(1, 21)


@pytest.mark.parametrize(("cls", "log_std"), [(sm.XQC, 0.5), (sm.FlashSAC, 6 * math.tanh(0.5) - 4)])
def test_an_action_has_the_log_probability_of_torchs_distribution(cls, log_std):
    mean, noise = torch.tensor([[0.3, -1.0, 0.0]]), torch.tensor([[0.5, 0.2, -1.0]])
    actions, log_prob = build(cls).policy.sample(torch.cat((mean, 0 * mean + 0.5), 1), noise)
    truth = TransformedDistribution(Normal(mean, math.exp(log_std)), TanhTransform())
    torch.testing.assert_close(actions, (mean + math.exp(log_std) * noise).tanh())
    assert log_prob.item() == pytest.approx(truth.log_prob(actions).sum().item(), rel=1e-4)


def test_the_scale_of_returns_by_hand():
    scale = ReturnScale()
    for reward, done in ((4, False), (4, False), (4, False), (1, True)):
        scale.observe(np.array([reward]), np.array([done]), [], gamma=0.5)
    assert scale.divisor(math.inf) == pytest.approx(np.std([4, 6, 7, 1]), rel=1e-3)
    assert scale.divisor(2) == 3.5


def test_noise_is_held_for_k_steps_with_a_probability_of_one_over_k_squared():
    np.random.seed(0)
    noise = HeldNoise()
    draws = np.array([noise.step((200, 2), 4).copy() for _ in range(300)])
    _, lengths = np.unique(draws.reshape(-1, 2), axis=0, return_counts=True)
    odds = np.array([1, 1 / 4, 1 / 9, 1 / 16])
    np.testing.assert_allclose(
        np.bincount(lengths)[1:] / len(lengths), odds / odds.sum(), atol=0.01
    )
    assert draws.std() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("fast", [True, False])
def test_training_explores_with_held_noise_and_predict_with_fresh(fast):
    model = build(sm.FlashSAC, fast=fast).learn(50)
    held = [model._sample_action(0, None, 2)[0][0, 0] for _ in range(100)]
    fresh = [model.predict(model._last_obs)[0][0, 0] for _ in range(100)]
    assert len(set(held)) < 70 < 95 < len(set(fresh))


def test_a_changed_model_or_loss_is_compiled_as_it_is(messages):
    class Lazy(sm.XQC):
        def actor_loss(self, batch, actions, log_prob):
            return 0 * super().actor_loss(batch, actions, log_prob)

    frozen = build(sm.XQC)
    frozen.policy.actor.requires_grad_(False)
    for model in (build(Lazy), frozen):
        before = copy.deepcopy(model.policy.actor[-1].state_dict())
        model.learn(50)
        assert model.active_update == "compiled"
        torch.testing.assert_close(model.policy.actor[-1].state_dict(), before)
    assert messages() == []


@both
def test_a_saved_model_learns_on_like_the_one_in_memory(cls):
    model = build(cls).learn(50)
    model.save("model")
    loaded = cls.load("model", model.env, device="cpu", custom_objects={"n_steps": 1})
    loaded.replay_buffer = model.replay_buffer
    loaded.set_logger(model.logger)
    for each in (model, loaded):
        each.set_random_seed(1)
        each.train(5, 21)
    torch.testing.assert_close(state_of(model), state_of(loaded), atol=0, rtol=0)


def test_it_learns_from_a_dict_of_vectors():
    run = sm.train(tiny("xqc", Goal))
    assert (run.status, run.metadata["update"]) == ("finished", "compiled")


def test_what_it_cannot_do_is_refused():
    with pytest.raises(ConfigError, match="above 0"):
        sm.train(tiny("xqc", ent_coef_start=0))
    with pytest.raises(ValueError, match="more than 1 value"):
        build(sm.XQC, batch_size=1).learn(50)
