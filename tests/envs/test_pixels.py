"""Pixels, distractors and encoders. dm_control's own renderer is the truth."""

import json
from contextlib import closing
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest
import torch
from dm_control import suite

import sb3_mujoco as sm
from sb3_mujoco.envs.rendering.scene import Scene
from sb3_mujoco.envs.sources.dm_control_suite import DMC_TASKS
from sb3_mujoco.errors import ConfigError
from tests.support import assert_equal, random_actions, rollout, tiny
from tests.user_code import Encoder

pytestmark = pytest.mark.gl
SMALL = {"size": 32, "quality": "fast"}
MODES = ["color_easy", "color_hard", "video_easy", "video_hard"]


def first_image(env_id="dmc-walker-walk", seed=0, pixels=SMALL, **options):
    with sm.make_env(env_id, pixels=pixels, **options) as env:
        return env.reset(seed=seed)[0]


def raw_render(env_id, height, width, camera, **options):
    raw = suite.load(*DMC_TASKS[env_id], task_kwargs={"random": 0})
    raw.reset()
    image = raw.physics.render(height, width, camera, **options)
    raw.physics.free()
    return image


@pytest.mark.parametrize(
    ("env_id", "pixels", "view"),
    [
        ("dmc-cheetah-run", True, (84, 84, 0)),
        ("dmc-quadruped-walk", True, (84, 84, 2)),
        ("dmc-quadruped-escape", {"size": 40}, (40, 40, 2)),
        ("dmc-walker-walk", {"size": [48, 70], "camera": "back"}, (48, 70, "back")),
        ("dmc-reacher-easy", {"size": "30x41", "camera": 1}, (30, 41, 1)),
    ],
)
def test_reference_images_are_dm_controls(env_id, pixels, view):
    np.testing.assert_array_equal(
        first_image(env_id, 0, pixels), raw_render(env_id, *view), strict=True
    )


@pytest.mark.parametrize("env_id", ["dmc-walker-walk", "Hopper-v5"])
def test_fast_images_differ_little(env_id):
    reference, fast = (first_image(env_id, 0, {"quality": q}) for q in ("reference", "fast"))
    assert 0 < np.abs(reference.astype(int) - fast).mean() < 12


def test_only_the_last_frame_of_a_repeat_is_drawn(monkeypatch):
    with sm.make_env("dmc-walker-walk", seed=0, pixels=SMALL) as env:
        action = env.action_space.sample()
        expected = [env.step(action)[0] for _ in range(4)][-1]
    calls, render = [], Scene.render
    with sm.make_env("dmc-walker-walk", seed=0, pixels=SMALL, action_repeat=4) as env:
        monkeypatch.setattr(Scene, "render", lambda *a, **k: calls.append(1) or render(*a, **k))
        np.testing.assert_array_equal(env.step(action)[0], expected)
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("order", "shape"), [(None, (6, 24, 32)), (True, (6, 24, 32)), (False, (24, 32, 6))]
)
def test_stacks_have_either_channel_order_and_the_state_beside_them(order, shape):
    pixels = {"size": [24, 32], "channels_first": order, "with_state": True}
    with closing(sm.make_vec_env("Hopper-v5", seed=1, pixels=pixels, frame_stack=2)) as venv:
        stacked = venv.reset()
    with sm.make_env(
        "Hopper-v5", pixels={**pixels, "channels_first": order is not False}, frame_stack=2
    ) as env:
        assert_equal(env.reset(seed=1)[0], {key: rows[0] for key, rows in stacked.items()})
    assert stacked["pixels"].shape == (1, *shape)
    assert_equal(stacked["state"][0], np.tile(sm.make_env("Hopper-v5").reset(seed=1)[0], 2))


@pytest.mark.parametrize("back_end", ["shmem", "subproc"])
def test_workers_draw_the_same_after_the_parent_has_drawn(back_end):
    images = []
    for name in ("dummy", back_end):
        options = {"seed": 0, "pixels": SMALL, "distractors": "color_hard", "vec_env": name}
        with closing(sm.make_vec_env("dmc-walker-walk", 2, **options)) as venv:
            images.append(venv.reset())
    assert images[0].std() > 10
    assert_equal(*images)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("env_id", ["dmc-walker-walk", "Hopper-v5"])
def test_distractors_are_seeded_change_with_each_episode_and_leave_the_physics_alone(env_id, mode):
    def play(distractors):
        pixels = {**SMALL, "with_state": True}
        with sm.make_env(
            env_id, seed=0, pixels=pixels, distractors=distractors, episode_length=3
        ) as env:
            steps = rollout(env, random_actions(env, 5))
        observations = [step if isinstance(step, dict) else step[0] for step in steps]
        rewards = [step[1] for step in steps if isinstance(step, list)]
        return *(np.array([o[key] for o in observations]) for key in ("pixels", "state")), rewards

    plain, distracted = play(None), play(mode)
    assert_equal(distracted, play(mode))
    assert_equal(distracted[1:], plain[1:])
    corners = distracted[0][:, 0, 0].astype(int) - plain[0][:, 0, 0]
    assert np.abs(corners[0]).sum() > 3
    assert np.abs(corners[0] - corners[-1]).sum() > 3


@pytest.mark.parametrize(
    "env_id", ["dmc-cheetah-run", "dmc-walker-walk", "dmc-quadruped-walk", "dmc-humanoid-run"]
)
def test_backgrounds_cover_what_dm_controls_segmentation_calls_sky_and_floor(env_id):
    Path("images").mkdir()
    imageio.imwrite(
        "images/100%d pink.PNG", np.full((20, 30, 3), [255, 0, 255], np.uint8), extension=".png"
    )
    pixels = {"size": [48, 96], "quality": "fast"}
    geoms = raw_render(env_id, 48, 96, 2 * ("quadruped" in env_id), segmentation=True)[..., 0]
    plain = first_image(env_id, 0, pixels)
    for distractors, expected in (
        ({"background": "#ff00ff"}, geoms == -1),
        ({"mode": "video_easy", "folder": "images"}, geoms == -1),
        ({"mode": "video_hard", "folder": "images"}, geoms <= 0),
    ):
        image = first_image(env_id, 0, pixels, distractors=distractors)
        replaced = (image == [255, 0, 255]).all(axis=2)
        assert (replaced != expected).mean() < 0.03
        assert (image[~replaced] != plain[~replaced]).mean() < 0.02


def test_a_video_plays_one_frame_per_timestep_in_a_loop():
    Path("clips/sub").mkdir(parents=True)
    Path("clips/._litter.mp4").write_text("left by a Mac")
    imageio.imwrite(
        "clips/sub/a.gif",
        [np.full((16, 16, 3), grey, np.uint8) for grey in (0, 100, 200)],
        duration=100,
    )
    distractors = {"mode": "video_easy", "folder": "clips"}
    with sm.make_env("dmc-walker-walk", seed=0, pixels=SMALL, distractors=distractors) as env:
        greys = [int(step[0][0, 0, 0]) for step in rollout(env, random_actions(env, 6))]
        assert env.render()[0, 0, 0] == greys[-1]  # Videos show it too.
    assert set(np.diff(greys) % 300) == {100}


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ("pixels.camera:9", "no camera 9"),
        ("pixels.size:0", "size"),
        ("pixels.quality:best", "'reference' or 'fast'"),
        ("distractors:color_hard", "pixels: true"),
        ("pixels:true distractors:colour_hard", "color_hard"),
        ("pixels:true distractors:video_easy distractors.folder:empty", "no videos or images"),
        ("pixels:true distractors:video_easy distractors.folder:broken", "a.mp4 is not a readable"),
        ("pixels:true distractors:video_easy distractors.background:red", "Keep one"),
        ("pixels:true distractors.noise_dims:2", "needs states"),
        ("pixels:true eval_env_kwargs.pixels.size:40", "the agent needs"),
        ("encoder:tests.user_code.Encoder", "pixels: true"),
        ("pixels.size:32", "too small for the CNN"),
        ("pixels.size:16 frame_stack:6", "number of channels"),
        ("n_timesteps:20.000", "ambiguous"),
        ("n_envs:2 train_freq:[1,'episode']", "n_envs: 1"),
        ("policy_kwargs.net_arch:{'pi':[8],'vf':[8]}", "qf"),
        ("env_kwargs.width:0", "above 0"),
        ("discretize:1", "discretize"),
        ("discretize:3", "sac needs continuous actions"),
        ("delay_reward:0", "delay_reward"),
    ],
)
def test_what_cannot_be_exits_with_2_and_the_cause(cli, params, cause):
    for folder in ("empty", "broken"):
        Path(folder).mkdir()
    Path("broken/a.mp4").write_text("no video")
    status, _, err = cli(
        f"train --algo sac --env cheetah-run --vec-env dummy -params {params}", status=2
    )
    assert status == 2
    assert not Path("logs").exists()
    assert cause in err


def test_an_encoder_sees_all_envs_in_one_batch_and_stays_frozen():
    encoder, batches = Encoder(), []
    encoder.register_forward_pre_hook(lambda _, inputs: batches.append(inputs[0].shape))
    options = {"seed": 0, "pixels": SMALL, "episode_length": 1, "vec_env": "dummy"}
    plain = sm.make_vec_env("dmc-walker-walk", 3, **options)
    encoded = sm.make_vec_env("dmc-walker-walk", 3, encoder=encoder, **options)
    latents = encoded.reset()
    assert batches[-1] == (3, 3, 32, 32)
    assert latents.shape == (3, 4)
    with torch.no_grad():
        np.testing.assert_allclose(latents, encoder(torch.tensor(plain.reset()) / 255), atol=1e-6)
        last = [
            venv.step(np.zeros((3, 6)))[3][2]["terminal_observation"] for venv in (encoded, plain)
        ]
        np.testing.assert_allclose(
            last[0], encoder(torch.tensor(last[1][None]) / 255)[0], atol=1e-6
        )
    with pytest.raises(ConfigError, match="cannot encode images"):
        sm.VecEncode(plain, torch.nn.Linear(5, 5))


@pytest.mark.parametrize("encoder", [None, Encoder])
def test_a_pixel_agent_acts_on_raw_images_and_is_scored_under_other_modes(encoder, cli):
    pixels = {"size": 36, "quality": "fast"}
    keys = {"pixels": pixels, "frame_stack": 2, "encoder": encoder, "n_timesteps": 44}
    run = sm.train(
        tiny(env="dmc-walker-walk", eval_env_kwargs={"distractors": "color_hard"}, **keys)
    )
    agent = sm.load_agent(run, trust=True)
    scores = {
        mode: agent.evaluate(1, 5, distractors=mode).mean_return for mode in ("none", "color_hard")
    }
    assert scores["none"] != scores["color_hard"] == agent.evaluate(1, 5).mean_return
    status, out, err = cli("enjoy --trust --json --seed 5 --distractors none", run.path)
    assert status == 0, err
    assert json.loads(out)["mean_return"] == scores["none"]
    with sm.make_env("dmc-walker-walk", pixels=pixels, episode_length=25) as env:
        observation, state, total = env.reset(seed=5)[0], None, 0
        for _ in range(25):
            action, state = agent.predict(observation, state)
            observation, reward, *_ = env.step(action)
            total += reward
    assert total == pytest.approx(scores["none"], abs=1e-4)


@pytest.mark.parametrize(
    ("env_id", "camera"), [("dmc-walker-walk", {"camera": 1}), ("Hopper-v5", {"camera_id": -1})]
)
def test_the_videos_camera_leaves_the_observations_alone(env_id, camera):
    assert_equal(first_image(env_id, env_kwargs=camera), first_image(env_id))


def test_colours_and_folders_are_stored_as_they_were_meant(cli, messages):
    Path("clips").mkdir()
    Path("clips/junk.png").write_text("no image")
    imageio.imwrite("clips/red.png", np.full((8, 8, 3), [255, 0, 0], np.uint8))
    distractors = {"mode": "video_easy", "folder": "clips"}
    for seed in range(4):
        assert first_image(seed=seed, distractors=distractors)[0, 0].tolist() == [255, 0, 0]
    assert ["junk.png" in text for text in messages()] == [True]
    assert tiny(pixels=True, distractors=distractors).distractors.folder == Path.cwd() / "clips"
    words = "train --algo ppo --env walker-walk --dry-run -params n_envs:1 pixels:true"
    status, out, err = cli(words, "distractors.background:#ab0000")
    assert status == 0, err
    assert "- 171\n" in out
