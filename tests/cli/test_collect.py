from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest

import sb3_mujoco as sm
from tests.support import assert_equal, assert_same_run, tiny, tiny_words


def test_a_trained_agents_dataset_replays_in_a_plain_env(cli):
    run = sm.train(tiny(normalize=True, reward_scale=10, n_timesteps=50))
    cli("collect -n 60 --seed 7 -o data/set.npz", run.path)
    data, agent = np.load("data/set.npz"), sm.load_agent(run)
    assert data["episode_starts"].nonzero()[0].tolist() == [0, 25, 50]
    assert data["truncated"].nonzero()[0].tolist() == [24, 49]
    assert not data["terminated"].any()
    assert len(data["actions"]) == 60
    env = sm.make_env("dmc-cartpole-swingup", episode_length=25)
    for row, action in enumerate(data["actions"]):
        if data["episode_starts"][row]:
            observation, _ = env.reset(seed=None if row else 7)
        assert_equal(
            [observation, action], [data["observations"][row], agent.predict(observation)[0]]
        )
        observation, reward, *_ = env.step(action)
        assert_equal(
            [observation, np.float32(reward)],
            [data["next_observations"][row], data["rewards"][row]],
        )


@pytest.mark.gl
def test_a_random_agents_frames_belong_to_its_states(cli):
    words = "collect --random --env walker-walk -n 3 --frames 24x40 --camera back"
    cli(words, "-params action_repeat:5")
    data = np.load("dataset.npz")
    env = sm.make_env("walker-walk", action_repeat=5, pixels={"size": [24, 40], "camera": 1})
    images = [env.reset(seed=0)[0], *(env.step(action)[0] for action in data["actions"])]
    assert_equal(
        [data["frames"], data["next_frames"]], [np.array(images[:-1]), np.array(images[1:])]
    )
    assert data["observations"].shape == (3, 24)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("-o taken.npz", "--overwrite"),
        ("-o data.csv", ".npz"),
        ("-n 0", "n_timesteps"),
        ("-n 1e13", "does not fit in memory"),
        ("--camera 1", "--frames"),
        ("--algo sac", "no run or algorithm"),
    ],
)
def test_bad_requests_exit_with_2_and_harm_nothing(cli, words, cause):
    Path("taken.npz").write_text("mine")
    err = cli(f"collect --random --env Hopper-v5 {words}", status=2).err
    assert cause in err
    assert [file.read_text() for file in Path().iterdir()] == ["mine"]


@pytest.mark.gl
def test_videos_while_training_change_nothing_else(cli):
    words = f"train --seed 0 {tiny_words(env_kwargs={'width': 32, 'height': 32})}"
    cli(words, "--video-freq 64 --video-format gif")
    cli(words)
    recorded, plain = (sm.Run(Path(f"logs/sac/dmc-cartpole-swingup_{n}")) for n in (1, 2))
    assert sorted(file.name for file in (recorded.path / "videos").iterdir()) == [
        "128.gif",
        "64.gif",
    ]
    assert imageio_ffmpeg.count_frames_and_secs(recorded.path / "videos/64.gif")[0] > 5
    assert_same_run(recorded, plain)
