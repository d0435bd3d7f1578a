"""Starting a new run from the weights and statistics of another."""

from sb3_mujoco.assembly.learner import Learner
from sb3_mujoco.errors import RunError
from sb3_mujoco.runs.checkpoints import describe_spaces, open_checkpoint, split_checkpoint_path


def load_trained_agent(learner: Learner) -> None:
    """Load `config.trained_agent`, a run or one of its checkpoints. The optimizers start anew."""
    config, model = learner.config, learner.model
    if config.trained_agent is None:
        return
    run, which = split_checkpoint_path(config.trained_agent)
    if (algo := run.metadata["algo"]) != config.algo:
        raise RunError(f"{run.path} was trained with {algo}, not {config.algo}. Use --algo {algo}.")
    checkpoint = open_checkpoint(run, which)
    for kind, space in describe_spaces(model).items():
        if checkpoint.spaces[kind] != space:
            raise RunError(
                f"The agent in {run.path} has {kind} of {checkpoint.spaces[kind]}, and "
                f"{config.env} with this config has {space}. Choose an env and a config that match."
            )
    checkpoint.load_into(model, optimizers=False)
