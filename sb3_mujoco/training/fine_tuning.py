"""Starting a new run from the weights and statistics of another."""

from pathlib import Path

from sb3_mujoco.algorithms.table import ALGORITHMS
from sb3_mujoco.assembly.agent_files import load_agent_file
from sb3_mujoco.assembly.algorithms import algorithm_of
from sb3_mujoco.assembly.declared_state import load_checkpoint
from sb3_mujoco.assembly.learner import Learner
from sb3_mujoco.config.schema import Config
from sb3_mujoco.errors import RunError
from sb3_mujoco.interop.foreign_config import open_foreign
from sb3_mujoco.interop.foreign_files import is_foreign
from sb3_mujoco.loading.hub import find_agent_file
from sb3_mujoco.runs.agent_file import read_agent_file
from sb3_mujoco.runs.checkpoints import open_checkpoint, split_checkpoint_path


def load_trained_agent(learner: Learner) -> None:
    """Load a run, a checkpoint, an agent file or an SB3 zip. The optimizers start anew."""
    config, model = learner.config, learner.model
    if config.trained_agent is None:
        return
    if path := find_agent_file(config.trained_agent):
        file = read_agent_file(path)
        _refuse_other_algorithm(config.trained_agent, file.summary["algo"], config)
        load_agent_file(file, config.trained_agent, model, config, weights_only=True)
        return
    if is_foreign(config.trained_agent):
        checkpoint = open_foreign(
            config.trained_agent, "last", config.env, trust=config.trust
        ).checkpoint
    else:
        run, which = split_checkpoint_path(config.trained_agent)
        _refuse_other_algorithm(run.path, run.metadata["algo"], config)
        checkpoint = open_checkpoint(run, which)
    checkpoint.check_spaces(model, config.env)
    load_checkpoint(checkpoint, model, config, weights_only=True)


def _refuse_other_algorithm(path: Path, algo: str, config: Config) -> None:
    """A user's class may start from its parent's weights, and any from a user's class's."""
    if algo in ALGORITHMS and algo != algorithm_of(config).row_name:
        raise RunError(f"{path} was trained with {algo}, not {config.algo}. Use --algo {algo}.")
