"""Starting a new run from the weights and statistics of another."""

from pathlib import Path

from sb3_mujoco.algorithms.table import ALGORITHMS
from sb3_mujoco.build.agent_files import load_agent_file
from sb3_mujoco.build.declared_state import load_checkpoint
from sb3_mujoco.build.learner import Learner
from sb3_mujoco.config.conventions import Conventions
from sb3_mujoco.config.schema import Config, RunOptions
from sb3_mujoco.errors import RunError
from sb3_mujoco.interop.foreign_config import open_foreign
from sb3_mujoco.interop.foreign_files import is_foreign
from sb3_mujoco.loading.hub import find_agent_file
from sb3_mujoco.resolve.plan import Plan
from sb3_mujoco.runs.agent_file import read_agent_file
from sb3_mujoco.runs.checkpoints import open_checkpoint, split_checkpoint_path


def with_inherited_actions(config: Config) -> Config:
    """Weights that were trained at 1 Nm for the action 1 must not go on at 200."""
    source = config.trained_agent
    if source is None or "conventions" in config.model_fields_set:
        return config
    if path := find_agent_file(source):
        stored = read_agent_file(path).summary
    elif is_foreign(source):
        return config
    else:
        stored = split_checkpoint_path(source)[0].metadata
    if RunOptions.parse({"conventions": stored["conventions"]}).conventions.controls_from_limits:
        return config
    return config.model_copy(update={"conventions": Conventions(controls_from_limits=False)})


def load_trained_agent(learner: Learner) -> None:
    """Load a run, a checkpoint, an agent file or an SB3 zip. The optimizers start anew."""
    config, model, plan = learner.config, learner.model, learner.plan
    if config.trained_agent is None:
        return
    if path := find_agent_file(config.trained_agent):
        file = read_agent_file(path)
        _refuse_other_algorithm(config.trained_agent, file.summary["algo"], plan)
        load_agent_file(file, config.trained_agent, model, plan.algorithm, weights_only=True)
        return
    if is_foreign(config.trained_agent):
        checkpoint = open_foreign(
            config.trained_agent, "last", config.env, trust=config.trust
        ).checkpoint
    else:
        run, which = split_checkpoint_path(config.trained_agent)
        _refuse_other_algorithm(run.path, run.metadata["algo"], plan)
        checkpoint = open_checkpoint(run, which)
    checkpoint.check_spaces(model, config.env)
    load_checkpoint(checkpoint, model, plan.algorithm, weights_only=True)


def _refuse_other_algorithm(path: Path, algo: str, plan: Plan) -> None:
    """A user's class may start from its parent's weights, and any from a user's class's."""
    if algo in ALGORITHMS and algo != plan.algorithm.row_name:
        raise RunError(
            f"{path} was trained with {algo}, not {plan.config.algo}. Use --algo {algo}."
        )
