"""Measure examples/go1.py: how its agents walk, and how they bear another model."""

import argparse
from contextlib import closing
from pathlib import Path

import numpy as np

import sb3_mujoco as sm
from tables import print_table

EXAMPLES = Path(__file__).parents[1] / "examples"
GO1 = f"{EXAMPLES / 'go1.py'}:Go1"
N_COMMANDS, SEED = 20, 5000
FEET = ["FR", "FL", "RR", "RL"]
MODELS = {
    "as it is": False,
    **{
        f"masses x {scale}": {"body_mass": {"scale": scale, "also": "body_inertia"}}
        for scale in (0.7, 1.3, 1.6, 2)
    },
    "friction 0.4": {"geom_friction": {"names": FEET, "range": 0.4}},
    "friction 0.2": {"geom_friction": {"names": FEET, "range": 0.2}},
    "delay of 20 ms": {"action_delay": 1},
    "delay of 40 ms": {"action_delay": 2},
    "delay of 60 ms": {"action_delay": 3},
}


def walking(agent: sm.Agent) -> list[str]:
    """The errors are means over every timestep, from the standing start on."""
    errors, falls = [], 0
    with closing(agent.make_env(randomize=False)) as env:
        for seed in range(SEED, SEED + N_COMMANDS):
            env.seed(seed)
            observations, dones = env.reset(), np.zeros(1, bool)
            while not dones[0]:
                actions, _ = agent.model.predict(np.asarray(observations), deterministic=True)
                observations, _, dones, (info,) = env.step(actions)
                errors.append((info["velocity_error"], info["turn_error"]))
            falls += not info["is_success"]
    return [*(f"{error:.3f}" for error in np.mean(errors, 0)), str(falls)]


def print_agents(folders: list[Path]) -> None:
    runs = [sm.Run(folder) for folder in folders]
    agents = [sm.load_agent(run, env=GO1) for run in runs]
    names = [f"{'with' if a.config.randomize else 'without'}, seed {a.config.seed}" for a in agents]
    rows = [
        [
            name,
            f"{agent.timesteps:,}",
            f"{run.evaluations[-1]['wall_seconds'] / 60:.1f}",
            *walking(agent),
        ]
        for name, run, agent in zip(names, runs, agents, strict=True)
    ]
    print_table(["randomize", "frames", "minutes", "m/s off", "rad/s off", "falls"], rows)
    rows = []
    for name, randomize in MODELS.items():
        scores = [agent.evaluate(N_COMMANDS, SEED, randomize=randomize) for agent in agents]
        falls = [N_COMMANDS - sum(each.successes) for each in scores]
        rows.append(
            [name, *(f"{x.mean_return:.0f} ({n})" for x, n in zip(scores, falls, strict=True))]
        )
    print_table(["model: return (falls)", *names], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    print_agents(parser.parse_args().runs)


if __name__ == "__main__":
    main()
