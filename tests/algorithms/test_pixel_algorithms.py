"""DrQ-v2 beside its plain version, and SAC-AE beside calculations by hand."""

import copy
import math

import numpy as np
import pytest
import torch
from stable_baselines3.common.logger import Logger
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import distributions, nn

import sb3_mujoco as sm
from benchmarks.plain_drqv2 import PlainDrQv2, shifted
from sb3_mujoco.algorithms.nn import pixel_networks
from sb3_mujoco.algorithms.nn.images import dequantized, random_shift
from sb3_mujoco.build.learner import build_learner
from sb3_mujoco.resolve.plan import Plan
from tests.support import assert_equal, tiny, tiny_words
from tests.training.test_resume import check_exact, interrupt
from tests.user_code import FLICKER, HOOK, Flicker

ALGOS = {"drqv2": sm.DrQv2, "sac_ae": sm.SACAE}


def filled(cls, sides=(20, 24), stack=3, **settings):
    """A model with 40 steps in its buffer, which has not learned yet."""
    env = sm.make_vec_env(Flicker, 2, frame_stack=stack, env_kwargs={"sides": sides})
    options = {"policy_kwargs": {"net_arch": [32, 32]}, "precision": "fp32", **settings}
    model = cls("CnnPolicy", env, seed=0, device="cpu", buffer_size=100, **options)
    model.set_logger(Logger(None, []))
    return model.learn(40)


def seeded(seed):
    torch.manual_seed(seed)
    np.random.seed(seed)


def test_a_shift_by_indexing_is_a_crop_of_the_padded_image():
    images = torch.randint(256, (200, 6, 9, 13), dtype=torch.uint8)
    seeded(0)
    ours = random_shift(images, 4)
    seeded(0)
    assert torch.equal(ours, shifted(images.float(), 4).round().byte())
    dot = torch.zeros(2000, 1, 9, 9, dtype=torch.uint8)
    dot[:, :, 4, 4] = 1
    assert random_shift(dot, 4).sum(0).min() > 0  # Every one of the 81 shifts occurs.


def test_drqv2_arrives_at_the_weights_of_the_plain_version(monkeypatch):
    monkeypatch.setattr(pixel_networks, "_BYTES_PER_CHUNK", 50_000)
    model, plain = filled(sm.DrQv2, stddev_timesteps=80), PlainDrQv2((9, 20, 24), 2, width=32)
    channels, *sides = model.policy.encoder.shapes[-1]

    def in_plain_order():
        """Our features have their channels last."""
        return [
            weight.view(50, *sides, channels).permute(0, 3, 1, 2).flatten(1)
            if "linear.weight" in name
            else weight
            for name, weight in model.policy.named_parameters()
        ]

    for theirs, ours in zip(plain.parameters(), in_plain_order(), strict=True):
        theirs.data.copy_(ours)
    start = copy.deepcopy(list(plain.parameters()))
    for step in range(6):
        seeded(step)
        model.train(1, 16)
        seeded(step)
        losses = plain.update(model.replay_buffer.sample(16), stddev=0.55)
        log = model.logger.name_to_value
        assert (log["train/critic_loss"], log["train/actor_loss"]) == pytest.approx(
            losses, rel=1e-3
        )
    for ours, theirs, first in zip(in_plain_order(), plain.parameters(), start, strict=True):
        assert (ours - theirs).norm() < 0.02 * (theirs - first).norm()


def test_the_noise_falls_over_its_timesteps_and_is_not_clipped_in_acting():
    model = filled(sm.DrQv2, stddev_start=0.5, stddev_end=0.25, stddev_timesteps=20)
    images = np.zeros((2000, 9, 20, 24), np.uint8)
    noise = model.predict(images)[0] - model.predict(images, deterministic=True)[0]
    assert noise.std() == pytest.approx(0.25, abs=0.02)
    assert abs(noise).max() > 0.5


def test_sac_aes_step_takes_the_papers_gradients():
    """With plain gradient descent at a rate of 1, a weight moves by its gradient."""
    sgd = {"net_arch": [32], "optimizer_class": torch.optim.SGD}
    settings = {"latent_penalty": 0.01, "decoder_weight_decay": 0.1, "learning_rate": 1.0}
    delays = {"policy_delay": 1, "target_update_interval": 1}
    model = filled(sm.SACAE, policy_kwargs=sgd, gamma=0.9, **settings, **delays)
    old, new = copy.deepcopy(model.policy), model.policy
    seeded(1)
    model.train(1, 16)
    seeded(1)
    batch = model.replay_buffer.sample(16)

    def sample(features):
        mean, spread = old.actor(features).chunk(2, 1)
        normal = distributions.Normal(mean, (6 * spread.tanh() - 4).exp())
        actions = (raw := normal.rsample()).tanh()
        return actions, (normal.log_prob(raw) - (1 - actions**2 + 1e-6).log()).sum(1, True)

    with torch.no_grad():
        actions, log_prob = sample(old.encoder(batch.next_observations))
        later = old.critic_target.trunk(old.encoder_target(batch.next_observations))
        value = torch.min(*old.critic_target(later, actions)) - 0.1 * log_prob
        wanted = batch.rewards + 0.9 * (1 - batch.dones) * value
    features = old.encoder(batch.observations)
    latents = old.critic.trunk(features)
    loss = sum(nn.functional.mse_loss(q, wanted) for q in old.critic(latents, batch.actions))
    loss += ((old.decoder(latents) - dequantized(batch.observations, 5)) ** 2).mean()
    loss += 0.01 * (latents**2).sum() / 2 / 16
    loss += 0.1 * sum((weight**2).sum() / 2 for weight in old.decoder.parameters())
    actions, log_prob = sample(features.detach())
    loss += (0.1 * log_prob - torch.min(*new.critic(latents.detach(), actions))).mean()
    loss.backward()

    for name, before in old.named_parameters():
        after, source = new.get_parameter(name), name.replace("_target", "")
        if name == "log_ent_coef":  # Adam's first step has the size of its rate.
            expected = math.log(0.1) - 1e-4 * (2 - log_prob.mean()).sign()
        elif name != source:
            expected = before.lerp(new.get_parameter(source), 0.01 if "heads" in name else 0.05)
        else:
            expected = before - before.grad
        torch.testing.assert_close(after, expected, atol=2e-5, rtol=1e-5, msg=name)


def test_the_decoders_target_keeps_five_bits_and_spreads_over_each_level():
    values = torch.arange(256, dtype=torch.uint8).view(1, 1, 16, 16).expand(300, -1, -1, -1)
    within = (dequantized(values, 5) + 0.5) * 32 - values // 8
    assert (within.min(), within.mean(), within.max()) == pytest.approx((0, 0.5, 1), abs=0.01)


@pytest.mark.parametrize(("sides", "stack"), [((84, 84), 3), ((33, 50), 1), ((14, 13), 4)])
@pytest.mark.parametrize("algo", ALGOS)
def test_any_image_size_and_depth_trains_saves_and_loads(algo, sides, stack):
    model = filled(ALGOS[algo], sides, stack, policy_kwargs={"net_arch": [8], "channels": 4})
    model.train(2, 4)
    model.save("model")
    model.policy.save("policy")
    image = model.env.reset()[0]
    for loaded in (ALGOS[algo].load("model"), type(model.policy).load("policy")):
        assert_equal(*(m.predict(image, deterministic=True)[0] for m in (model, loaded)))


@pytest.mark.parametrize("algo", ALGOS)
def test_bf16_gives_nearly_the_losses_of_fp32_and_keeps_fp32_weights(algo):
    logs = []
    for precision in ("fp32", "bf16"):
        model = filled(ALGOS[algo], precision=precision, learning_rate=1e-4)
        model.train(2, 16)
        logs.append(dict(model.logger.name_to_value))
    assert logs[0] != logs[1]
    assert logs[1] == pytest.approx(logs[0], rel=0.05, abs=0.02)
    assert {weight.dtype for weight in model.policy.parameters()} == {torch.float32}


@pytest.mark.gl
@pytest.mark.parametrize("algo", ALGOS)
def test_a_resume_is_exact_with_distractors_and_a_buffer_that_wraps(algo, hook):
    settings = {"n_timesteps": 112, "n_envs": 2, "buffer_size": 50, "vec_env": "dummy"}
    check_exact(hook, algo, "dmc-cartpole-swingup", distractors="color_hard", **settings)


@pytest.mark.gl
def test_enjoy_replays_an_agent_under_other_distractors(cli):
    run = sm.train(tiny("drqv2", n_timesteps=64))
    modes = ("none", "video_easy")
    plain, other = (cli("enjoy --json --distractors", mode, run.path).out for mode in modes)
    assert str(run.evaluations[-1]["mean_return"]) in plain
    assert str(run.evaluations[-1]["mean_return"]) not in other


def test_sac_ae_shows_frames_above_their_reconstructions_in_tensorboard():
    run = sm.train(tiny("sac_ae", FLICKER, pixels=False, n_envs=7))
    board = EventAccumulator(str(run.path / "tensorboard")).Reload()
    image = board.Images("train/reconstructions")[-1]
    assert (image.height, image.width) == (2 * 12, 6 * 16)


@pytest.mark.gl
def test_a_run_says_which_presets_it_uses_and_a_resume_tells_them_apart(cli, hook):
    words = "train --algo DrQ-v2 --env cartpole-swingup --dry-run"
    assert "`cpu` presets. --preset paper chooses" in cli(words).err
    assert "`paper` presets. --preset cpu chooses" in cli(words, "--preset paper").err
    configs = [
        tiny("drqv2", FLICKER, pixels=False, callback=HOOK, preset=p) for p in (None, "paper")
    ]
    runs = [interrupt(config, hook, 10) for config in configs]
    assert [run.metadata["preset"] for run in runs] == ["cpu", "paper"]
    assert [sm.train(config, resume=True) for config in configs] == runs
    cli("train --trust --preset paper --resume", runs[1].path)


@pytest.mark.filterwarnings("error")
def test_the_buffer_has_the_models_returns_when_it_is_named_and_after_loading():
    named = {"replay_buffer_class": "sb3_mujoco.FrameReplayBuffer", "pixels": False, "gamma": 0.5}
    with build_learner(Plan.of(tiny("drqv2", FLICKER, **named))) as learner:
        buffers = [learner.model.replay_buffer]
    filled(sm.DrQv2).save("model")
    buffers.append(sm.DrQv2.load("model", gamma=0.5).replay_buffer)
    assert [(b.n_steps, b.gamma, b.frame_bytes_per_row // b.n_envs) for b in buffers] == [
        (3, 0.5, 3 * 12 * 16),
        (3, 0.5, 3 * 20 * 24),
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (tiny_words("drqv2", pixels=False), "Set `pixels: true`"),
        (tiny_words("sac_ae", shift=-1), "shift: must be between 0 and 256"),
        (tiny_words("drqv2") + " --preset gpu", "Choose cpu or paper"),
        (tiny_words("sac") + " --preset paper", "leave out --preset"),
        (
            tiny_words(
                "drqv2", replay_buffer_class="stable_baselines3.common.buffers.ReplayBuffer"
            ),
            "no n-step",
        ),
        (tiny_words("sac", buffer_size=10**13), "Lower buffer_size"),
        (tiny_words("drqv2", FLICKER, pixels=False) + " --scratch-folder nowhere", "in nowhere"),
    ],
)
def test_bad_input_is_named(words, message, cli):
    assert message in cli("train", words, status=2).err
