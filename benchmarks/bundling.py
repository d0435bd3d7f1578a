"""Copy a run's actor into the package, where `enjoy.py` finds it."""

import sb3_mujoco as sm
from sb3_mujoco.runs import pretrained


def bundle(run: sm.Run) -> None:
    agent, metadata = sm.load_agent(run), run.metadata
    summary = {key: metadata[key] for key in ("algo", "env", "seed", "eval_episodes", "versions")}
    summary |= {"timesteps": agent.timesteps, "mean_return": run.evaluations[-1]["mean_return"]}
    folder = pretrained.ROOT / metadata["algo"] / metadata["env"]
    pretrained.save_pretrained(folder, agent.model, agent.config.to_yaml(), summary)
