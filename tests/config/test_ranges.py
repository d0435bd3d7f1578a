"""Every number of every algorithm trains, or is refused by its key before a folder is made."""

import json
import math
import re
from itertools import takewhile
from pathlib import Path

import pytest
import yaml

import sb3_mujoco as sm
from sb3_mujoco.algorithms.table import ALGORITHMS
from sb3_mujoco.config.arguments import parameters
from sb3_mujoco.config.schema import RunOptions
from sb3_mujoco.errors import ConfigError, DivergedError
from sb3_mujoco.resolve.algorithms import load_algorithm_class
from tests.support import EVERY_ALGORITHM, tiny, tiny_words

EXTREMES = [-1e12, -1, 0, 1e-9, 0.5, 1, 2, 1e12, 1e30, math.inf]
OUR_KEYS = """
    n_envs action_repeat episode_length frame_stack delay_reward reward_scale noise_std
    normalize.epsilon normalize.clip_obs normalize.gamma distractors.noise_dims
    eval_episodes n_eval_envs num_threads keep_checkpoints save_freq log_interval seed
""".split()
#: No value of these is senseless by itself, and some make the numbers overflow.
MAY_DIVERGE = ("learning_rate", "reward_scale")


def numeric_keys(algo):
    cls = load_algorithm_class(ALGORITHMS[algo].class_path)
    owners = {"": cls, "policy_kwargs.": next(iter(cls.policy_aliases.values()))}
    return [
        prefix + key
        for prefix, owner in owners.items()
        for key, annotation in parameters(owner)[0].items()
        if re.search(r"\b(int|float)\b", str(annotation))
        and key not in (*RunOptions.model_fields, "lr_schedule")
    ]


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_each_has_a_range(algo):
    names = [key.rpartition(".")[2] for key in numeric_keys(algo)]
    assert [name for name in names if ALGORITHMS[algo].range_of(name) is None] == []


def is_taken(algo, key, value):
    name = key.rpartition(".")[2]
    value = [value, value] if name in ("net_arch", "strides") else value
    folder = Path(f"{key}={value}")
    short = {"n_timesteps": 48, "eval_freq": 48, "episode_length": 8, "log_folder": folder}
    short["eval_env_kwargs"] = {"episode_length": 8}
    if "update_kind" in parameters(load_algorithm_class(ALGORITHMS[algo].class_path))[0]:
        short["update_kind"] = "eager"
    try:
        run = sm.train(tiny(algo, **{**short, key: value}))
    except ConfigError as error:
        assert name in str(error), (key, value)  # noqa: PT017
        assert not folder.exists(), (key, value)
        return False
    except DivergedError:
        assert name in MAY_DIVERGE, (key, value)
    else:
        assert run.status == "finished"
    return True


def keys_of(algo, kind):
    """A key is `new` in the first algorithm that has it with this range, and then `shared`."""

    def ranged(name):
        keys = [*numeric_keys(name), *OUR_KEYS]
        return {key: ALGORITHMS[name].range_of(key.rpartition(".")[2]) for key in keys}

    earlier = [x for name in takewhile(algo.__ne__, ALGORITHMS) for x in ranged(name).items()]
    return [x[0] for x in ranged(algo).items() if (x in earlier) == (kind == "shared")]


@pytest.mark.slow
@pytest.mark.parametrize("algo", EVERY_ALGORITHM)
@pytest.mark.parametrize("kind", ["new", "shared"])
@pytest.mark.thorough("shared")
def test_the_lowest_and_highest_value_train_and_all_beyond_are_refused_by_their_key(algo, kind):
    for key in keys_of(algo, kind):
        if (algo, key) == ("ars", "episode_length"):  # It plays whole episodes, however long.
            continue
        assert not is_taken(algo, key, math.nan), key
        lowest = next((x for x in EXTREMES if is_taken(algo, key, x)), -math.inf)
        for value in takewhile(lambda x, lowest=lowest: x > lowest, reversed(EXTREMES)):
            if is_taken(algo, key, value):
                break


@pytest.mark.parametrize(
    ("algo", "key", "value"),
    [
        ("ppo", "max_grad_norm", -1),
        ("ppo", "ent_coef", -1),
        ("ppo", "n_steps", 1e6),
        ("sac", "ent_coef", "auto_-1"),
        ("sac", "batch_size", 1e12),
        ("sac", "policy_kwargs.net_arch", [1e6, 1e6]),
        ("sac", "policy_kwargs.net_arch", [16_384] * 100),
        ("sac", "frame_stack", 1e9),
        ("sac", "train_freq", 1e5),
        ("sac", "n_envs", 1e5),
        ("sac", "device", "meta"),
        ("tqc", "top_quantiles_to_drop_per_net", 30),
        ("tqc", "policy_kwargs.n_quantiles", 2),
        ("ars", "n_eval_episodes", 0),
        ("crossq", "batch_size", 1),
        ("ppo_lstm", "batch_size", 1),
        ("ppo_lstm", "batch_size", 31),
    ],
)
def test_these_are_refused(algo, key, value, monkeypatch):
    monkeypatch.setenv("SB3_MUJOCO_MEMORY", str(10**10))
    with pytest.raises(ConfigError, match=key.rpartition(".")[2]):
        sm.train(tiny(algo, **{key: value}))
    assert not Path("logs").exists()


def test_so_are_more_envs_than_the_memory_holds(monkeypatch):
    """Even where the first envs fit in memory that others have left. Each has a sky of 11 MB."""
    sm.make_vec_env("dmc-walker-walk", 20, vec_env="dummy").close()
    monkeypatch.setenv("SB3_MUJOCO_MEMORY", str(10**9))
    with pytest.raises(ConfigError, match="n_envs: 200 envs need"):
        sm.make_vec_env("dmc-walker-walk", 200, vec_env="dummy")


def test_nan_is_no_number(cli):
    assert "gamma: expected a number" in cli("train", tiny_words(), "gamma:.nan", status=2).err


def test_a_stored_run_with_such_a_value_still_opens():
    run = sm.train(tiny("ppo", n_timesteps=32))
    metadata = run.metadata
    metadata["hyperparameters"]["ent_coef"] = -0.01
    (run.path / "run.json").write_text(json.dumps(metadata))
    run.config_file.write_text(yaml.safe_dump({metadata["env"]: metadata["hyperparameters"]}))
    assert sm.load_agent(sm.resume(run, n_timesteps=64)).model.ent_coef == -0.01
