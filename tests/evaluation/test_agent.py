import imageio.v3 as imageio
import imageio_ffmpeg
import numpy as np
import pytest

import sb3_mujoco as sm
from tests.support import tiny


def test_every_checkpoint_reproduces_its_logged_score():
    run = sm.train(tiny("ppo", n_timesteps=256, save_freq=64, eval_episodes=2, n_envs=2))
    logged = {row["timesteps"]: row["mean_return"] for row in run.evaluations}
    assert len(set(logged.values())) == 4
    assert {t: sm.load_agent(run, t).evaluate().mean_return for t in run.checkpoints} == logged
    assert sm.load_agent(run, "best").timesteps == max(logged, key=logged.get)
    assert sm.load_agent(run.path / "checkpoints/128/model.zip").timesteps == 128


@pytest.mark.parametrize(("algo", "frames"), [("sac", None), ("sac", 3), ("ppo_lstm", 2)])
def test_predict_on_raw_observations_plays_the_evaluation_episode(algo, frames):
    agent = sm.load_agent(sm.train(tiny(algo, frame_stack=frames, normalize=True)))
    env = sm.make_env("dmc-cartpole-swingup", episode_length=25)
    observation, state, total = env.reset(seed=5)[0], None, 0
    for _ in range(25):
        action, state = agent.predict(observation, state)
        observation, reward, *_ = env.step(action)
        total += reward
    assert agent.evaluate(1, seed=5).returns == [round(total, 6)]


@pytest.mark.gl
@pytest.mark.parametrize(
    ("env", "repeat", "seconds"), [("dmc-cheetah-run", 2, 0.6), ("HalfCheetah-v5", 3, 3.0)]
)
def test_videos_play_in_real_time(env, repeat, seconds):
    size = {"width": 63, "height": 48}
    config = tiny(env=env, n_timesteps=2, action_repeat=repeat, episode_length=60, env_kwargs=size)
    agent = sm.load_agent(sm.train(config))
    for name in ("first.mp4", "in a folder/second.mp4", "third.gif"):
        assert agent.evaluate(video=name).lengths == [60 / repeat]
        header, *_ = imageio_ffmpeg.read_frames(name)
        assert header["duration"] == pytest.approx(seconds, abs=0.1)
    images = imageio.imread("third.gif")
    assert images.shape[1:3] == (48, 63)
    assert np.abs(images[0].astype(int) - images[-1]).mean() > 0.1
