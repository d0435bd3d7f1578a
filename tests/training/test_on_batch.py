"""A run on the `batch` back end is the run that `dummy` gives."""

from pathlib import Path

import numpy as np
import pytest

import sb3_mujoco as sm
from sb3_mujoco.build.learner import build_learner
from sb3_mujoco.resolve.plan import Plan
from tests.support import assert_equal, assert_same_run, table, tiny
from tests.training.test_resume import interrupt
from tests.user_code import HOOK

SETTINGS = {"n_envs": 3, "action_repeat": 2, "normalize": True, "eval_episodes": 4}


@pytest.mark.slow
@pytest.mark.parametrize("env_id", ["dmc-cheetah-run", "Hopper-v5"])
def test_it_can_move_between_batch_and_dummy_and_its_scores_replay(env_id, hook):
    settings = {**SETTINGS, "n_timesteps": 192, "callback": HOOK}
    run = interrupt(tiny("sac", env_id, **settings), hook, 50)
    assert run.metadata["vec_env"] == "batch"
    interrupt(tiny("sac", env_id, vec_env="dummy", **settings), hook, 120)
    assert run.metadata["vec_env"] == "dummy"
    sm.resume(run, trust=True, vec_env="batch")
    assert_same_run(run, sm.train(tiny("sac", env_id, vec_env="dummy", **settings)))
    scores = sm.load_agent(run, trust=True).evaluate()
    assert scores.mean_return == run.evaluations[-1]["mean_return"]


@pytest.mark.parametrize(
    ("env_id", "changes", "count"),
    [
        ("dmc-cheetah-run", {}, 4),
        ("HalfCheetah-v5", {"eval_episodes": 100}, 10),
        ("dmc-cheetah-run", {"n_eval_envs": 3}, 3),
        ("Hopper-v5", {}, 1),
        ("dmc-cheetah-run", {"vec_env": "dummy"}, 1),
        ("dmc-cheetah-run", {"video_freq": 64}, 1),
        ("dmc-cheetah-run", {"eval_env_kwargs": {"time_limit": 1}, "episode_length": None}, 1),
    ],
)
def test_evaluation_episodes_are_played_at_once_where_that_is_faster(env_id, changes, count):
    with build_learner(Plan.of(tiny("sac", env_id, **{**SETTINGS, **changes}))) as learner:
        assert learner.evaluation_env.num_envs == count


def test_a_divergence_is_counted_and_training_goes_on(hook):
    def explode(model):
        if model.num_timesteps == 60:
            model.env.unwrapped.episodes.simulator.sim.qvel[1] = 1e30

    hook(explode)
    run = sm.train(tiny("sac", "dmc-walker-walk", callback=HOOK, **SETTINGS))
    assert (run.status, run.metadata["physics_diverged"]) == ("finished", 1)
    marked = [row for row in table(run, "episodes") if row["physics_diverged"] == "1"]
    assert [(row["timesteps"], row["env_index"]) for row in marked] == [("63", "1")]


@pytest.mark.gl
def test_its_videos_and_datasets_are_dummys(cli, messages):
    def products(back_end):
        changes = {"video_freq": 64, "video_format": "gif", "n_timesteps": 64, "episode_length": 12}
        run = sm.train(tiny("sac", "dmc-reacher-easy", vec_env=back_end, **changes))
        sm.load_agent(run).evaluate(video="replay.gif")
        assert (run.path / "videos/64.gif").read_bytes() == Path("replay.gif").read_bytes()
        cli("collect -n 30 --seed 7 -o data.npz --overwrite", run.path)
        return np.fromfile("replay.gif", np.uint8), dict(np.load("data.npz"))

    assert_equal(products("batch"), products("dummy"))
    assert [text for text in messages() if "single envs" in text] == []
