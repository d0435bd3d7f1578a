"""The real EnvPool, against our own tasks."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest

import sb3_mujoco as sm
from sb3_mujoco.envs.sources import family_of, listed_ids
from sb3_mujoco.runs.agent_file import read_agent_file
from sb3_mujoco.runs.pretrained import pretrained_path
from tests.evaluation.test_pretrained import TASKS
from tests.support import needs, python, random_actions, tiny
from tests.training.test_resume import interrupt
from tests.user_code import HOOK

pytestmark = pytest.mark.slow
#: Gymnasium refuses Pusher-v4 on any recent MuJoCo.
SPECS = [gymnasium.spec(env_id) for env_id in listed_ids() if env_id != "Pusher-v4"]
SERVED = [spec.id for spec in SPECS if family_of(spec).envpool_id(spec)]


@pytest.fixture(autouse=True)
def _needs_envpool():
    needs("envpool")


def has_warned(messages):
    return any("not the task that agents are scored on" in text for text in messages())


@pytest.mark.parametrize("env_id", SERVED)
@pytest.mark.thorough("dog", "quadruped", "stacker", "manipulator", "CMU")
def test_every_task_has_our_spaces_and_entries_or_a_warning(env_id, messages):
    def play(back_end):
        with closing(sm.make_vec_env(env_id, 2, seed=0, vec_env=back_end)) as env:
            env.reset()
            rows = np.vstack([env.step(action)[0] for action in random_actions(env, 40)])
        return env.observation_space, env.action_space, (abs(rows) > 1e-9).any(0)

    (*spaces, is_used), (*true_spaces, is_truly_used) = play("envpool"), play("dummy")
    assert spaces == true_spaces
    # A few entries, such as the forces on a limb, are 0 until it happens to touch something.
    differs = (is_used != is_truly_used).sum() > 10
    assert has_warned(messages) or not differs


@pytest.mark.parametrize(
    "env_id", ["dmc-cheetah-run", "dmc-walker-walk", "dmc-quadruped-walk", "Hopper-v5"]
)
def test_observations_and_rewards_are_distributed_as_ours_column_by_column(env_id):
    def play(back_end):
        with closing(
            sm.make_vec_env(env_id, 8, seed=0, vec_env=back_end, episode_length=60, action_repeat=2)
        ) as env:
            env.reset()
            steps = [env.step(action) for action in random_actions(env, 150)]
        rows = np.vstack([np.column_stack(step[:3]) for step in steps])
        return rows.mean(0), rows.std(0)

    (mean, std), (true_mean, true_std) = play("envpool"), play("dummy")
    assert (abs(mean - true_mean) <= 0.8 * true_std + 1e-6).all()
    np.testing.assert_allclose(std, true_std, rtol=0.6, atol=1e-6)


@pytest.mark.parametrize("task", TASKS)
def test_it_warns_wherever_a_trained_agent_loses_its_score(task, messages):
    """Random actions seldom reach the states in which two simulators differ."""
    agent, total = sm.load_pretrained("sac", task), 0
    repeat = agent.config.action_repeat
    with closing(sm.make_vec_env(task, 8, seed=0, vec_env="envpool", action_repeat=repeat)) as env:
        observations, dones = env.reset(), np.zeros(8)
        while not dones.any():
            observations, rewards, dones, _ = env.step(agent.predict(observations)[0])
            total += rewards.mean()
    is_kept = (
        total > 0.7 * read_agent_file(pretrained_path("sac", f"dmc-{task}")).summary["mean_return"]
    )
    assert has_warned(messages) != is_kept


@pytest.mark.parametrize("task", ["swingup", "two_poles", "three_poles"])
def test_a_task_that_starts_otherwise_runs_there_only_when_asked_and_with_a_warning(task, messages):
    def spread(back_end):
        with closing(sm.make_vec_env(f"dmc-cartpole-{task}", 8, seed=0, vec_env=back_end)) as env:
            return np.vstack([env.reset() for _ in range(20)]).std(0).max()

    differs = spread("dummy") > 3 * spread("envpool")
    assert has_warned(messages) == differs


def test_a_fall_within_a_repeat_terminates_and_pays_only_its_own_frames():
    with closing(
        sm.make_vec_env("InvertedPendulum-v5", 4, seed=0, vec_env="envpool", action_repeat=50)
    ) as env:
        env.reset()
        observations, rewards, dones, infos = env.step(np.ones((4, 1)))
    assert dones.all()
    assert (rewards < 10).all()
    assert abs(observations).max() < 0.02
    for info in infos:
        assert not info["TimeLimit.truncated"]
        assert 0.2 < abs(info["terminal_observation"][1]) < 0.5


def test_a_run_records_envpool_resumes_on_it_and_replays_without_it(hook, messages):
    config = tiny("ppo", "Reacher-v5", n_envs=8, n_timesteps=768, callback=HOOK, vec_env="envpool")
    run = interrupt(config, hook, 200)
    sm.resume(run, trust=True)
    assert run.metadata["vec_env"] == "envpool"
    assert run.checkpoints[-1] == 768
    assert sum("EnvPool cannot be restored in mid-episode" in text for text in messages()) == 1
    program = "import sys; sys.modules['envpool'] = None; import sb3_mujoco as sm; "
    out, _ = python(
        "-c", program + f"print(sm.load_agent('{run.path}', trust=True).evaluate().mean_return)"
    )
    assert float(out) == run.evaluations[-1]["mean_return"]
