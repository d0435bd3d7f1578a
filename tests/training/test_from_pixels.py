"""XQC on images, and updates that overlap with the envs' steps."""

import copy
from pathlib import Path

import mujoco
import numpy as np
import pytest
import torch
from gymnasium import spaces

import sb3_mujoco as sm
from sb3_mujoco.algorithms.nn.image_features import Features, ImageEncoder, Predictor
from tests.support import assert_same_run, python, stored, tiny

pytestmark = [pytest.mark.slow, pytest.mark.gl]


def from_pixels(**changes):
    small = {"n_envs": 2, "gradient_steps": 1, "learning_rate": 1e-3, "entropy_drop": 0}
    return tiny("xqc", preset="pixels", **{**small, **changes})


def test_the_encoder_sees_the_newest_frame_and_how_the_others_differ():
    encoder, seen = ImageEncoder((6, 8, 8), 3, (4,), 5), []
    encoder.convolutions.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    encoder(
        torch.tensor([10, 20, 30, 40, 64, 192], dtype=torch.uint8)[None, :, None, None].expand(
            1, 6, 8, 8
        )
    )
    assert (64 * seen[0][0, :, 0, 0]).tolist() == [-108, -344, -68, -304, -64, 64]


@pytest.mark.parametrize("spread", [0.1, 1])
def test_only_images_are_predicted_and_making_them_alike_gains_nothing(spread):
    parts = {"a": spaces.Box(-1, 1, (1,)), "b": spaces.Box(0, 255, (1, 8, 8), np.uint8)}
    predictor = Predictor(Features(spaces.Dict(parts), 1, (4,), 2), 1)
    torch.nn.init.zeros_(predictor.layers[-1].weight)
    torch.nn.init.constant_(predictor.layers[-1].bias, 2)
    later = torch.tensor([[50.0, 1, 1], [0, -1, -1]]) * spread + 7
    # The targets are 1 and -1, and the guess is 2.
    assert predictor.loss(later, torch.ones(2, 1), later).item() == pytest.approx(5, rel=1e-3)


def test_it_learns_from_images_alone_and_its_compiled_step_is_autograds():
    runs = [
        sm.train(from_pixels(n_timesteps=50, update_kind=x, precision="fp32", vec_env="batch"))
        for x in ("compiled", "eager")
    ]
    untrained = stored(sm.train(from_pixels(n_timesteps=2, vec_env="batch")))["policy.pth"]
    assert runs[0].metadata["update"] == "compiled"
    assert sm.load_agent(runs[0]).model.observation_space.shape == (9, 32, 32)
    for name in (
        x for x in untrained if x.startswith(("encoder", "pred")) and x.endswith("weight")
    ):
        ours, theirs = (stored(run)["policy.pth"][name] - untrained[name] for run in runs)
        assert (ours - theirs).norm() < 0.05 * theirs.norm() > 0, name


def test_an_overlapping_run_is_the_same_on_workers_and_resumes_exactly(monkeypatch):
    monkeypatch.setenv("SB3_MUJOCO_CORES", "2")
    settings = {"pixels": {"size": 20, "mode": "rgbd", "with_state": True, "quality": "fast"}}
    whole = sm.train(from_pixels(vec_env="batch", log_folder="whole", **settings))
    part = sm.train(from_pixels(n_timesteps=64, **settings))
    assert part.metadata["vec_env"] == "shmem"
    assert_same_run(sm.resume(part, n_timesteps=128), whole, ("evaluations", "episodes"))


def test_with_overlap_the_update_comes_between_sending_the_actions_and_waiting(monkeypatch):
    events = []
    for owner, name in (
        (sm.SAC, "train"),
        (sm.ShmemVecEnv, "step_async"),
        (sm.ShmemVecEnv, "step_wait"),
    ):
        method = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *x, f=method, **k: (events.append(f.__name__), f(*x, **k))[1]
        )
    sm.train(
        tiny(
            "sac", overlap=True, vec_env="shmem", n_envs=2, n_timesteps=50, fast=False, eval_freq=0
        )
    )
    assert events[-6:] == ["step_async", "train", "step_wait"] * 2


def test_depth_is_that_of_mujocos_own_renderer():
    pixels = {"size": 48, "mode": "depth", "max_depth": 5, "quality": "fast"}
    with sm.make_env("dmc-walker-walk", pixels=pixels) as env:
        image, scene = env.reset(seed=0)[0], env.get_wrapper_attr("scene")
        model = copy.copy(scene.model)
        with mujoco.Renderer(model, 48, 48) as renderer:
            renderer.enable_depth_rendering()
            renderer.update_scene(scene.data, 0)
            expected = 255 * (1 - renderer.render() / 5).clip(0)
    assert image.shape == (48, 48, 1)
    assert np.mean(abs(image[..., 0] - expected) <= 1) > 0.99  # The shapes are coarser.
    assert np.ptp(image) > 100


def test_antialiasing_is_the_mean_of_a_finer_image():
    small, large = (
        sm.make_env("dmc-cheetah-run", pixels={**x, "quality": "fast"}).reset(seed=0)[0]
        for x in ({"size": [16, 20], "antialias": 3}, {"size": [48, 60]})
    )
    np.testing.assert_array_equal(small, np.floor(large.reshape(16, 3, 20, 3, 3).mean((1, 3))))


@pytest.mark.parametrize("algo", ["xqc", "distill"])
@pytest.mark.parametrize("task", ["Reacher-v5", "Pusher-v5", "InvertedDoublePendulum-v5"])
def test_a_small_robot_of_gymnasium_is_more_than_a_speck(algo, task):
    config = sm.load_config(algo, task, preset="pixels")
    with sm.make_env(task, pixels=config.pixels, env_kwargs=config.env_kwargs) as env:
        image = env.reset(seed=0)[0].astype(int)
        env.unwrapped.model.geom_rgba[env.unwrapped.model.geom_bodyid > 0] = 0
        without_robot = env.reset(seed=0)[0]
    assert (abs(image - without_robot).max(axis=2) > 8).sum() > 25


def test_without_opengl_the_error_names_the_fix_before_a_folder_is_made():
    words = "-m sb3_mujoco train --algo xqc --env dmc-cheetah-run --preset pixels".split()
    _, err = python(*words, env={"MUJOCO_GL": "off"}, status=2)
    assert "Images need OpenGL" in err
    assert "Leave MUJOCO_GL unset. If that is not enough, install" in err
    assert not Path("logs").exists()
