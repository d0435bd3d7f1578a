"""Opening an agent: from a run, from an agent file, or from the files of RL Zoo or SB3."""

import logging
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

from stable_baselines3.common.base_class import BaseAlgorithm

from sb3_mujoco.build.agent_files import load_agent_file
from sb3_mujoco.build.declared_state import load_checkpoint
from sb3_mujoco.build.model import build_model_for_replay
from sb3_mujoco.config.schema import Config
from sb3_mujoco.errors import RunError
from sb3_mujoco.evaluation.agent import Agent
from sb3_mujoco.interop.foreign_config import open_foreign, replay_config
from sb3_mujoco.interop.foreign_files import is_foreign
from sb3_mujoco.loading.configs import (
    config_of_agent_file,
    resolve_names,
    stored_config,
)
from sb3_mujoco.loading.finding import find_bundled
from sb3_mujoco.loading.hub import find_agent_file
from sb3_mujoco.random_streams import preserved_random_state
from sb3_mujoco.resolve.network_memory import check_network_memory
from sb3_mujoco.resolve.plan import Plan
from sb3_mujoco.resolve.sources import sources_of, warn_of_changed_sources
from sb3_mujoco.runs.agent_file import AgentFile, read_agent_file
from sb3_mujoco.runs.checkpoints import open_checkpoint, split_checkpoint_path
from sb3_mujoco.runs.folder import Run
from sb3_mujoco.runs.normalization import make_raw_and_frozen
from sb3_mujoco.runs.pretrained import all_pretrained

logger = logging.getLogger(__name__)


def load_agent(
    run: str | PathLike[str] | Run,
    checkpoint: str | int = "last",
    *,
    trust: bool = False,
    device: str = "cpu",
    gym_packages: Iterable[str] = (),
    algo: str | None = None,
    env: str | None = None,
    env_kwargs: Mapping[str, object] | None = None,
) -> Agent:
    """The agent in a run's folder, in an agent file, or at `hf://user/repo/file`.

    Its objects are rebuilt from the config, and nothing is unpickled.

    With `trust`, it also opens a run folder of RL Zoo, and an SB3 zip with any vecnormalize.pkl
    beside it. Those are pickles.

    :param checkpoint: `last`, `best` or a timestep. `last_periodic` is Zoo's last checkpoint.
    :param trust: let the run import any module that its config names.
    :param gym_packages: modules to import first, which the run may then use.
    :param algo: refuse an agent of another algorithm. For your own, it can say where its file is.
    :param env: the env of a bare zip, which without one can only predict and be exported.
    :param env_kwargs: the arguments under which that env fits an agent of RL Zoo or SB3.
    """
    path = run.path if isinstance(run, Run) else Path(run)
    options = {"device": device, "gym_packages": tuple(gym_packages)}
    with preserved_random_state():
        if local := find_agent_file(path):
            file = read_agent_file(local)
            config = config_of_agent_file(
                path, file.summary, options, trust=trust, algo=algo, env=env
            )
            return _load_file(path, file, checkpoint, config)
        if is_foreign(path):
            found = open_foreign(path, checkpoint, env, trust=trust)
            config = replay_config(found, algo, env, env_kwargs or {}, options)
            found.checkpoint.check_spaces(
                model := build_model_for_replay(Plan.of(config)), config.env
            )
            found.checkpoint.load_into(model, optimizers=False)
            return _frozen(model, config, found.checkpoint.timesteps, is_whole=False)
        run, in_path = split_checkpoint_path(path)
        config = stored_config(run, {}, options, trust=trust, algo=algo, env=env)
        stored = open_checkpoint(run, in_path if checkpoint == "last" else checkpoint)
        model = build_model_for_replay(plan := Plan.of(config))
        warn_of_changed_sources(run, plan)
        load_checkpoint(stored, model, plan.algorithm)
        return _frozen(model, config, stored.timesteps, is_whole=True)


def load_pretrained(
    algo: str, env: str, *, preset: str | None = None, device: str = "cpu"
) -> Agent:
    """An agent that ships with this package. It has its actor and statistics, and no critics."""
    algo, env = resolve_names(algo, env, ())
    if (file := find_bundled(algo, env, preset)) is None:
        known = ", ".join(_described(*each) for each in all_pretrained())
        raise RunError(
            f"No agent of {_described(algo, env, preset)} is bundled. There are: {known}."
        )
    return load_agent(file, device=device)


def _described(algo: str, env: str, preset: str | None) -> str:
    return f"{algo} on {env}" + f" with the preset {preset}" * bool(preset)


def _load_file(path: Path, file: AgentFile, checkpoint: str | int, config: Config) -> Agent:
    timesteps = file.summary["timesteps"]
    if str(checkpoint).isdecimal() and int(checkpoint) != timesteps:
        raise RunError(f"{path} has only the checkpoint {timesteps}.")
    check_network_memory(plan := Plan.of(config))
    model = build_model_for_replay(plan)
    if changed := file.summary["sources"] and sources_of(plan).edits_since(file.summary):
        logger.warning(
            "%s is not as it was for %s, so scores may differ.", ", ".join(changed), path
        )
    load_agent_file(file, path, model, plan.algorithm)
    return _frozen(model, config, timesteps, is_whole=False)


def _frozen(model: BaseAlgorithm, config: Config, timesteps: int, *, is_whole: bool) -> Agent:
    model.num_timesteps = timesteps
    if normalizer := model.get_vec_normalize_env():
        make_raw_and_frozen(normalizer)
    agent = Agent(model, config, timesteps)
    agent._is_whole = is_whole
    return agent
