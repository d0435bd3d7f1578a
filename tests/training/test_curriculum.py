"""A level reaches every env, is logged and resumed, and evaluation says which one it scores."""

import gymnasium
import numpy as np
import pytest

import sb3_mujoco as sm
from tests.support import assert_same_run, table, tiny
from tests.user_code import HOOK
from tests.user_tasks import Cart

BACK_ENDS = ["batch", "dummy", pytest.param("shmem", marks=pytest.mark.slow)]


class Paid(Cart):
    """It is paid its level in each frame."""

    level = 0

    def reward(self, sim):
        return {"level": self.level, "x": 1e-9 * sim.qpos[:, 0]}


class Rising(Paid):
    """It succeeds below level 2."""

    top_level, episodes_per_level = 5, 4

    def success(self, sim):
        return np.full(sim.nsim, self.level < 2)


def config(task, **changes):
    settings = {"n_envs": 2, "episode_length": 5, "n_timesteps": 100, "eval_freq": 50}
    settings["learning_rate"] = 1e-3
    return tiny("sac", task, **{**settings, **changes})


def column(run, log, name):
    return [float(row[name]) for row in table(run, log)]


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_the_level_follows_success_in_every_env_and_resumes(back_end):
    whole = sm.train(config(Rising, vec_env=back_end))
    # The episodes that have just begun when the level moves are still counted at the old one.
    assert column(whole, "episodes", "curriculum_level") == [0] * 6 + [1] * 6 + [2] * 6 + [1] * 2
    assert column(whole, "episodes", "reward_level") == [0] * 4 + [5] * 6 + [10] * 6 + [5] * 4
    part = sm.train(config(Rising, vec_env=back_end, n_timesteps=50))
    assert_same_run(sm.resume(part, n_timesteps=100, trust=True), whole, ["episodes"])


@pytest.mark.parametrize(("changes", "level"), [({}, 5), ({"level": 3}, 3)])
def test_evaluation_is_at_the_top_level_unless_another_is_chosen(changes, level):
    run = sm.train(config(Rising, eval_env_kwargs=changes))
    assert column(run, "evaluations", "curriculum_level") == [level] * 2
    assert column(run, "evaluations", "reward_level") == [5 * level] * 2
    assert sm.load_agent(run, trust=True).evaluate(1).level == level


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_a_callback_reaches_all_envs_and_is_told_that_evaluation_does_not_follow(
    back_end, hook, messages
):
    hook(lambda model: setattr(model.env.get_attr("task")[0], "level", 1))
    run = sm.train(config(Paid, vec_env=back_end, callback=HOOK))
    assert column(run, "episodes", "reward_level") == [4] * 2 + [5] * 18
    assert sum("evaluations score it at 0" in text for text in messages()) == 1


def levels(task, n_envs, timesteps, **options):
    venv, seen = sm.make_vec_env(task, n_envs, seed=0, **options), []
    venv.reset()
    for _ in range(timesteps):
        venv.step(np.zeros((n_envs, 2)))
        seen.append(venv.get_attr("task", 0)[0].level)
    return seen


def test_a_wrapper_may_have_an_attribute_named_episodes():
    class Counting(gymnasium.Wrapper):
        episodes = 0

    assert levels(Rising, 2, 2, episode_length=1, env_wrapper=Counting) == [0, 1]


@pytest.mark.parametrize("kind", [np.int64, np.float32, np.float64])
def test_the_next_level_may_be_a_number_of_numpy(kind):
    class Counted(Rising):
        def next_level(self, results):
            return kind(self.level + 1)

    assert levels(Counted, 4, 3, episode_length=1) == [1, 1, 2]


def test_among_many_envs_the_early_failures_do_not_decide_the_level():
    class Steady(Paid):
        """One episode in 20 fails at once."""

        top_level, episodes_per_level, episode_length, level = 5, 20, 10, 2

        def reset_many(self, sim, indices):
            sim.qpos[indices, 0] = sim.uniform(indices, 0, 1) < 0.05

        def terminated(self, sim):
            return sim.qpos[:, 0] > 0.5

        def success(self, sim):
            return ~self.terminated(sim)

    assert levels(Steady, 512, 10) == [2] * 9 + [3]
