"""What every row of the table of algorithms must do, and a user's subclass of it as well."""

import sys
import types

import pytest

import sb3_mujoco as sm
from sb3_mujoco.algorithms.description import Kind
from sb3_mujoco.algorithms.table import ALGORITHMS
from sb3_mujoco.config.arguments import parameters
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.interop.foreign_config import open_foreign
from sb3_mujoco.resolve.algorithms import load_algorithm_class
from sb3_mujoco.tuning.space import SearchSpace
from tests.support import EVERY_ALGORITHM, TINY, assert_same_run, tiny
from tests.training.test_resume import interrupt
from tests.user_code import HOOK

pytestmark = pytest.mark.parametrize("algo", EVERY_ALGORITHM)


@pytest.fixture
def subclass(algo, monkeypatch):
    monkeypatch.setitem(sys.modules, "mine", module := types.ModuleType("mine"))
    parent = load_algorithm_class(ALGORITHMS[algo].class_path)
    module.Mine = type("Mine", (parent,), {"__module__": "mine"})
    return module.Mine


def test_its_row_describes_its_class(algo):
    row, cls = ALGORITHMS[algo], load_algorithm_class(ALGORITHMS[algo].class_path)
    keys = parameters(cls)[0]
    assert (row.kind is Kind.OFF_POLICY) == ("replay_buffer_class" in keys)
    assert (row.kind is Kind.ON_POLICY) == ("gae_lambda" in keys)
    assert issubclass(cls, load_algorithm_class(row.stock_class_path or row.class_path))
    policy_keys = parameters(next(iter(cls.policy_aliases.values())))[0]
    assert row.ranges.keys() <= {*keys, *policy_keys}
    for key, allowed in row.ranges.items():
        is_list = key == "strides" or (key == "channels" and "strides" not in policy_keys)
        value = [allowed.low - 1] if is_list else allowed.low - 1
        with pytest.raises(ConfigError, match=f"{key}: must be"):
            tiny(algo, **{key if key in keys else f"policy_kwargs.{key}": value})


def test_a_subclass_inherits_its_presets_and_its_search_space(algo, subclass):
    for preset in ALGORITHMS[algo].preset_sets or [None]:
        own, parents = (sm.load_config(a, "cheetah-run", preset=preset) for a in (subclass, algo))
        assert (own.algo, own.hyperparameters()) == ("mine:Mine", parents.hyperparameters())
    assert SearchSpace(own).block == SearchSpace(parents).block != {}
    assert sm.load_config(subclass.__base__, "cheetah-run").algo == algo


@pytest.mark.slow
@pytest.mark.thorough("drqv2", "qrdqn", "crossq", "ddpg", "a2c", "trpo")
def test_a_subclass_resumes_to_its_result_and_finds_no_unsaved_state(
    algo, subclass, hook, messages
):
    settings = {
        **TINY[algo],
        "callback": HOOK,
        "n_timesteps": 104,
        "eval_freq": 0,
        "normalize": True,
    }
    run = sm.resume(interrupt(tiny(subclass, **settings), hook, 50), trust=True)
    assert [text for text in messages() if "resume" in text] == []
    assert_same_run(run, sm.train(tiny(algo, **settings)))

    model = sm.load_agent(run, trust=True).model
    assert type(model) is subclass
    model.save("bare.zip")
    attributes = open_foreign(run.path.parents[2] / "bare.zip", "last", None, trust=True).attributes
    assert [name for name, row in ALGORITHMS.items() if row.recognizes(attributes)] == [algo]
