import time
from pathlib import Path

import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

import sb3_mujoco as sm
from sb3_mujoco.build.learner import build_learner
from sb3_mujoco.resolve.plan import Plan
from sb3_mujoco.tuning.budget import timesteps_within
from sb3_mujoco.tuning.options import StudyOptions
from sb3_mujoco.tuning.sampling import new_params
from sb3_mujoco.tuning.space import SearchSpace
from tests.support import EVERY_ALGORITHM, tiny
from tests.tuning.studies import command
from tests.user_code import SCORED


@pytest.mark.filterwarnings("ignore:You have specified a mini-batch size")
@pytest.mark.parametrize("algo", EVERY_ALGORITHM)
def test_every_algorithm_has_a_default_space_whose_draws_can_be_built(algo):
    space = SearchSpace(sm.load_config(algo, "dmc-cartpole-swingup", vec_env="dummy", n_envs=1))
    assert len(space.preset_params()) >= 2
    params = new_params([], space.distributions, StudyOptions(), seed=0)
    with build_learner(Plan.of(space.config_for(params))) as learner:
        assert learner.model.lr_schedule(1) == params["learning_rate"]


def test_a_block_gives_ranges_choices_nested_keys_and_env_keys():
    search = {
        "learning_rate": {"low": "1e-4", "high": 1e-2, "log": True, "schedule": "linear"},
        "ent_coef": {"low": 0, "high": 1},
        "action_repeat": {"low": 1, "high": 8},
        "gamma": {"choices": [0.9, 0.99]},
        "policy_kwargs": {"net_arch": [[8], [8, 8]], "n_critics": {"low": 1, "high": 3}},
        "tau": [0.1],
    }
    fixed = {"policy_kwargs.n_critics": 2, "tau": 0.3, "normalize.norm_reward": True}
    space = SearchSpace(sm.load_config("sac", "dmc-walker-walk", search=search, **fixed))
    assert space.distributions == {
        "learning_rate": FloatDistribution(1e-4, 1e-2, log=True),
        "ent_coef": FloatDistribution(0, 1),
        "action_repeat": IntDistribution(1, 8),
        "gamma": CategoricalDistribution([0.9, 0.99]),
        "policy_kwargs.net_arch": CategoricalDistribution(["[8]", "[8, 8]"]),
    }
    assert space.preset_params() == {"learning_rate": 2e-3, "action_repeat": 2, "gamma": 0.99}
    config = space.config_for(
        {"learning_rate": 0.005, "gamma": 0.9, "policy_kwargs.net_arch": "[8]"}
    )
    with build_learner(Plan.of(config)) as learner:
        assert learner.model.policy.net_arch == [8]
        assert (learner.model.lr_schedule(0.5), learner.model.tau) == (0.0025, 0.3)
        assert learner.model.get_vec_normalize_env().gamma == 0.9


@pytest.mark.parametrize(
    ("search", "cause"),
    [
        ({"gamma": {"low": 0.99, "high": 0.9}}, "not above high"),
        ({"ent_coef": {"low": 0, "high": 0.1, "log": True}}, "log scale"),
        ({"gama": [0.9]}, "Did you mean 'gamma'"),
        ({"gamma": {"low": 0.9, "hihg": 1}}, "Did you mean 'high'"),
        ({"gamma": {"low": 0.9, "high": 2}}, "between 0 and 1"),
        ({"policy_kwargs": {"net_arc": [[8]]}}, "Did you mean 'net_arch'"),
        ({"batch_size": {"low": 1.5, "high": 9}}, "whole number"),
        ({"gamma": 0.9}, "list of choices"),
        ({"gamma": []}, "list of choices"),
        ({"n_timesteps": [1, 2]}, "cannot be searched"),
    ],
)
def test_a_bad_block_exits_with_2_before_anything_is_written(cli, search, cause):
    err = cli(command(search), status=2).err
    assert not Path("logs").exists()
    assert cause in err
    assert "conf.yml, line" in err


def test_study_flags_without_optimize_get_a_warning(cli):
    err = cli("train --algo ppo --env Hopper-v5 --n-trials 5 --dry-run").err
    assert "Without --optimize one run is trained, and --n-trials" in err


def test_budgets_in_frames_and_seconds_become_timesteps():
    assert timesteps_within(tiny(action_repeat=3), StudyOptions(n_frames=100)) == 34
    Path("slow").touch()  # Now each episode of two timesteps takes half a second.
    config = tiny("ppo", SCORED, n_steps=2, batch_size=2, n_epochs=1, update_kind="eager")
    assert timesteps_within(config, StudyOptions(n_seconds=10)) in range(25, 41)


class SlowToCompile(sm.SAC):
    def train(self, gradient_steps, batch_size):
        self._n_updates += 1
        time.sleep(1 if self._n_updates == 5 else 0.05)


def test_a_budget_in_seconds_pays_once_for_compiling():
    config = tiny(SlowToCompile, learning_starts=0, gradient_steps=1, update_kind="eager")
    assert timesteps_within(config, StudyOptions(n_seconds=10)) in range(120, 183)
