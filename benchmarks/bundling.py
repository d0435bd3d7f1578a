"""Put a run's agent into the package, where `enjoy.py` finds it."""

from dataclasses import replace

import sb3_mujoco as sm
from sb3_mujoco.export.shareable import write_agent_file
from sb3_mujoco.runs.agent_file import read_agent_file
from sb3_mujoco.runs.files import atomically
from sb3_mujoco.runs.pretrained import pretrained_path

_AVERAGE = "average_"


def bundle(run: sm.Run) -> None:
    """Averaged weights, which gave the score, replace the latest ones. That halves the file."""
    algo, env, preset = map(run.metadata.get, ("algo", "env", "preset"))
    path = pretrained_path(str(algo), str(env), preset if preset == "pixels" else None)
    with atomically(path) as draft:
        _, card = write_agent_file(sm.load_agent(run), draft, path.name)
        file = read_agent_file(draft)
        names = sorted(file.weights, key=lambda name: name.startswith(_AVERAGE))
        weights = {name.removeprefix(_AVERAGE): file.weights[name] for name in names}
        draft.write_bytes(replace(file, weights=weights).to_bytes(card))
