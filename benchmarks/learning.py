"""How well agents learn. Runs are kept in the log folder, and the same command continues them."""

import argparse
import statistics
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from stable_baselines3.common.evaluation import evaluate_policy

import sb3_mujoco as sm
from tables import hardware, print_table

SEEDS = (1, 2, 3)
# Small enough that SB3's own code finishes in a minute or two.
_SMALL = {"action_repeat": 8, "gamma": 0.97, "vec_env": "dummy", "eval_episodes": 3}
_OFF_POLICY = {
    **_SMALL,
    "n_timesteps": 24_000,
    "eval_freq": 2000,
    "learning_starts": 1000,
    "n_envs": 2,
    "batch_size": 128,
    "n_steps": 2,
    "policy_kwargs": {"net_arch": [64, 64]},
}
# Without the presets' options, which SB3's own SAC does not have.
_PLAIN_SAC = {
    "policy_delay": 1,
    "critic_reduction": "min",
    "gradient_steps": 1,
    "tau": 0.005,
    "ent_coef": "auto_0.1",
    "target_entropy": "auto",
}
_PENDULUM = {
    "n_timesteps": 12_000,
    "eval_freq": 1000,
    "gamma": 0.98,
    "batch_size": 128,
    "policy_kwargs": {"net_arch": [64, 64]},
}
# With this little training, TD3 and DDPG often fail on the cartpole, in SB3's code as in ours.
PARITY: dict[str, tuple[str, dict[str, Any]]] = {
    "sac": ("dmc-cartpole-swingup", {**_OFF_POLICY, **_PLAIN_SAC, "learning_rate": "lin_1e-3"}),
    "td3": ("Pendulum-v1", _PENDULUM),
    "ddpg": ("Pendulum-v1", _PENDULUM),
    "tqc": ("dmc-cartpole-swingup", _OFF_POLICY),
    "ppo": (
        "dmc-cartpole-swingup",
        {
            **_SMALL,
            "n_timesteps": 98_304,
            "eval_freq": 8192,
            "n_steps": 128,
            "learning_rate": "lin_1e-3",
        },
    ),
}


def train(folder: Path, algo: str, env: str, seed: int, **changes: Any) -> sm.Run:
    config = sm.load_config(algo, env, seed=seed, log_folder=folder, verbose=0, **changes)
    return sm.train(config, resume=True)


def each(values: Iterable[float]) -> str:
    return ", ".join(f"{value:.0f}" for value in values)


def preset_row(folder: Path, algo: str, env: str, goal: float) -> list[str]:
    """`train.py --algo ALGO --env ENV --seed N`, with nothing else set."""
    curves = [train(folder, algo, env, seed).evaluations for seed in SEEDS]
    firsts = [next((row for row in curve if row["mean_return"] >= goal), None) for curve in curves]
    return [
        f"{algo} on {env}",
        each(curve[-1]["mean_return"] for curve in curves),
        each(curve[-1]["wall_seconds"] for curve in curves),
        str(goal),
        ", ".join(f"{row['wall_seconds']:.0f}" if row else "never" for row in firsts),
    ]


def presets(folder: Path) -> None:
    goals = (
        ("dqn", "dmc-cartpole-balance", 900),
        ("ppo", "playground-CartpoleSwingup", 700),
    )
    header = ["preset", "final scores", "seconds in all", "threshold", "seconds to reach it"]
    print_table(header, (preset_row(folder, *goal) for goal in goals))


def parity(folder: Path) -> None:
    """Each fast algorithm beside its parent's code."""

    def cells(algo: str, *, fast: bool) -> list[str]:
        env, settings = PARITY[algo]
        runs = [train(folder, algo, env, seed, fast=fast, **settings) for seed in SEEDS]
        curves = [[row["mean_return"] for row in run.evaluations] for run in runs]
        return [
            each(curve[-1] for curve in curves),
            each([statistics.mean(map(statistics.mean, curves))]),
        ]

    header = [
        "",
        "ours: final scores",
        "mean of the curves",
        "SB3: final scores",
        "mean of the curves",
    ]
    print_table(
        header,
        (
            [f"{algo} on {PARITY[algo][0]}", *cells(algo, fast=True), *cells(algo, fast=False)]
            for algo in PARITY
        ),
    )


def transfer(folder: Path) -> None:
    """An agent that was trained on EnvPool's cheetah, scored there and on dm_control's."""
    run = train(
        folder,
        "sac",
        "dmc-cheetah-run",
        1,
        n_envs=8,
        **{**_PLAIN_SAC, "gradient_steps": 2, "n_steps": 2},
        vec_env="envpool",
        n_timesteps=150_000,
    )
    agent = sm.load_agent(run)
    assert agent.model.env is not None
    pool = sm.make_vec_env(
        "dmc-cheetah-run", 20, seed=0, vec_env="envpool", action_repeat=agent.config.action_repeat
    )
    with closing(sm.share_normalization(agent.model.env, pool)) as env:
        there, _ = evaluate_policy(agent.model, env, 20)
    here = agent.evaluate(20).mean_return
    print_table(["20 episodes on EnvPool", "on dm_control"], [[f"{there:.0f}", f"{here:.0f}"]])


def pixels(folder: Path) -> None:
    """The `cpu` presets on one core, and how their last agents fare under distractors."""
    modes = ("none", "color_hard", "video_easy")

    def row(algo: str, seed: int) -> list[str]:
        run = train(folder, algo, "dmc-cartpole-swingup", seed, num_threads=1, vec_env="dummy")
        agent, last = sm.load_agent(run), run.evaluations[-1]
        scores = (each([agent.evaluate(10, distractors=mode).mean_return]) for mode in modes)
        return [
            algo,
            str(seed),
            f"{last['frames']:,.0f}",
            f"{last['wall_seconds'] / 60:.0f}",
            *scores,
        ]

    print_table(["", "seed", "frames", "minutes", *modes], [row("drqv2", 100), row("sac_ae", 1)])


EXPERIMENTS: dict[str, Callable[[Path], None]] = {
    f.__name__: f for f in (presets, parity, transfer, pixels)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "experiments", nargs="*", default=[*EXPERIMENTS], help=", ".join(EXPERIMENTS)
    )
    parser.add_argument("-f", "--log-folder", type=Path, default=Path("logs/benchmarks"))
    arguments = parser.parse_args()
    print(hardware())
    for name in arguments.experiments:
        EXPERIMENTS[name](arguments.log_folder)
