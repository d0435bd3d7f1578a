"""Put a run's agent into the package, where `enjoy.py` finds it."""

import sb3_mujoco as sm
from sb3_mujoco.export.shareable import write_agent_file
from sb3_mujoco.runs.files import atomically
from sb3_mujoco.runs.pretrained import pretrained_path


def bundle(run: sm.Run) -> None:
    path = pretrained_path(run.metadata["algo"], run.metadata["env"])
    with atomically(path) as draft:
        write_agent_file(sm.load_agent(run), draft, path.name)
