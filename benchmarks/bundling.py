"""Put a run's agent into the package, where `enjoy.py` finds it."""

import sb3_mujoco as sm
from sb3_mujoco.export.shareable import write_agent_file
from sb3_mujoco.runs.files import atomically
from sb3_mujoco.runs.pretrained import pretrained_path


def bundle(run: sm.Run) -> None:
    algo, env, preset = map(run.metadata.get, ("algo", "env", "preset"))
    path = pretrained_path(str(algo), str(env), preset if preset == "pixels" else None)
    with atomically(path) as draft:
        write_agent_file(sm.load_agent(run), draft, path.name)
