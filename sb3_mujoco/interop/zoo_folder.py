"""An agent as a log folder of RL Zoo, whose files stock SB3 opens too."""

import copy
from pathlib import Path
from typing import Any

import gymnasium
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecNormalize

from sb3_mujoco.algorithms.replay.n_step import NStepDictReplayBuffer
from sb3_mujoco.config.schema import Config
from sb3_mujoco.config.sections import Fact
from sb3_mujoco.config.yaml_file import dump_yaml
from sb3_mujoco.envs.env_ids import without_module
from sb3_mujoco.errors import InputError
from sb3_mujoco.evaluation.agent import Agent
from sb3_mujoco.evaluation.probes import compare, probes
from sb3_mujoco.privileged import PrivilegedBox
from sb3_mujoco.resolve.algorithms import load_algorithm_class
from sb3_mujoco.resolve.plan import Plan
from sb3_mujoco.runs.folder import folder_name

_SB3_BUFFER_SIZE = 1_000_000


def write_sb3_folder(agent: Agent, folder: Path) -> float:
    """Returns the largest difference between stock SB3's actions and those of `predict`."""
    config, stock = agent.config, _stock_class(plan := agent._plan)
    _refuse_what_sb3_lacks(agent)
    name = folder_name(config.env)
    settings = folder / plan.algorithm.row_name / f"{name}_1" / name
    settings.mkdir(parents=True)
    hyperparameters = _zoo_hyperparameters(agent)
    arguments = {
        "algo": plan.algorithm.row_name,
        "env": without_module(config.env),
        "seed": config.seed,
        "gym_packages": _packages(plan),
        "env_kwargs": hyperparameters.get("env_kwargs"),
    }
    (settings / "config.yml").write_text(dump_yaml(hyperparameters), encoding="utf-8")
    (settings / "args.yml").write_text(dump_yaml(arguments), encoding="utf-8")
    _save_model(agent, model_file := settings.with_name(f"{name}.zip"))
    normalizer = None
    if ours := agent.model.get_vec_normalize_env():
        _save_normalizer(ours, config, statistics := settings / "vecnormalize.pkl")
        normalizer = VecNormalize.load(str(statistics), ours.venv)

    model, state, differences = stock.load(model_file, device="cpu", **_lean(agent)), None, []
    stack, stacker = None, agent._late_stacker
    for probe in probes(agent, 5):
        seen = normalizer.normalize_obs(probe.given) if normalizer else probe.given
        seen = stack = stacker.advance(stack, seen, None) if stacker else seen
        action, state = model.predict(seen, state, deterministic=True)
        differences.append(compare(action, probe.action))
    return max(differences)


def zoo_words(config: Config, folder: Path) -> list[str] | None:
    """The command with which RL Zoo replays the folder, if Zoo can make the env."""
    env, plan = without_module(config.env), Plan.of(config)
    if env not in gymnasium.registry:
        return None
    words = [
        "python",
        "-m",
        "rl_zoo3.enjoy",
        "--algo",
        plan.algorithm.row_name,
        "--env",
        env,
        "-f",
        str(folder),
    ]
    return [*words, "--gym-packages", *packages] if (packages := _packages(plan)) else words


def _stock_class(plan: Plan) -> type[BaseAlgorithm]:
    """A user's class is written as its stock parent, and checked to act as that does."""
    if (path := plan.algorithm.row.stock_class_path) is None:
        raise InputError(
            f"Stock SB3 has no {plan.config.algo}. Use --format onnx or --format torch."
        )
    return load_algorithm_class(path)


def _refuse_what_sb3_lacks(agent: Agent) -> None:
    config = agent.config
    obstacles = [f"`{key}`" for key in config.keys_with(Fact.NOT_IN_ZOO) if getattr(config, key)]
    if config.frame_stack and config.frame_stack.n > 1 and config.frame_stack.padding != "zeros":
        obstacles.append("a `frame_stack` that is not padded with zeros")
    if isinstance(agent.model.observation_space, PrivilegedBox):
        obstacles.append("a critic with privileged observations")
    if obstacles:
        raise InputError(
            f"The agent needs {' and '.join(obstacles)}, which stock SB3 and RL Zoo do not have. "
            "Use --format onnx or --format torch."
        )


def _packages(plan: Plan) -> list[str]:
    config = plan.config
    named = (*config.gym_packages, plan.source.family.gym_package, config.env.rpartition(":")[0])
    return list(dict.fromkeys(filter(None, named)))


def _zoo_hyperparameters(agent: Agent) -> dict[str, Any]:
    """What Zoo's enjoy.py needs to build the same env."""
    config, ours = agent.config, agent.config.hyperparameters()
    entry = {key: ours.get(key, []) for key in ("env_wrapper", "vec_env_wrapper")}
    entry["env_kwargs"] = ours.get("env_kwargs", {})
    if config.episode_length:
        entry["env_kwargs"][agent._plan.source.family.episode_length_keyword] = (
            config.episode_length
        )
    if config.action_repeat > 1:
        entry["env_wrapper"].insert(
            0, {"rl_zoo3.wrappers.FrameSkip": {"skip": config.action_repeat}}
        )
    if (stack := config.frame_stack) and stack.normalize_first:
        entry["frame_stack"] = stack.n
    elif stack and stack.n > 1:  # Zoo's own `frame_stack` would come after the normalization.
        wrapper = {"stable_baselines3.common.vec_env.VecFrameStack": {"n_stack": stack.n}}
        entry["vec_env_wrapper"].append(wrapper)
    entry["normalize"] = agent.model.get_vec_normalize_env() is not None
    if "HerReplayBuffer" in ours.get("replay_buffer_class", ""):
        entry["replay_buffer_class"] = "HerReplayBuffer"
    return {key: value for key, value in entry.items() if value}


def _save_model(agent: Agent, path: Path) -> None:
    """With the buffer that it was trained with, and not that of a replay."""
    model: Any = copy.copy(agent.model)
    if hasattr(model, "buffer_size"):
        model.buffer_size = agent.config.algo_kwargs.get("buffer_size", _SB3_BUFFER_SIZE)
        if model.replay_buffer_class is NStepDictReplayBuffer:
            model.replay_buffer_class, model.replay_buffer_kwargs = None, {}
    model.save(path, exclude=["precision", "fast", "update_kind"])


def _save_normalizer(ours: VecNormalize, config: Config, path: Path) -> None:
    """SB3's own class, set as in training, as Zoo saves it."""
    state = {key: value for key, value in ours.__getstate__().items() if key != "reward_scale"}
    state |= {
        "training": True,
        "norm_reward": bool(config.normalize and config.normalize.norm_reward),
    }
    stock = VecNormalize.__new__(VecNormalize)
    vars(stock).update(state, venv=None, class_attributes={}, returns=None)
    stock.save(str(path))


def _lean(agent: Agent) -> dict[str, Any]:
    """What keeps `load` from making a large replay buffer."""
    return {"buffer_size": 1, "env": agent.model.env} if hasattr(agent.model, "buffer_size") else {}
