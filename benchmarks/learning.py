"""What the presets score, apart from XQC's. The same command continues the runs in the folder."""

import argparse
import statistics
from fnmatch import fnmatchcase
from pathlib import Path

import sb3_mujoco as sm
from bundling import bundle
from sb3_mujoco.reports.published import SOURCES, published_curves
from tables import hardware, print_table

_WITH_THREE_SEEDS = """
    walker-walk walker-run reacher-hard cartpole-swingup ball_in_cup-catch quadruped-walk
"""
_WITH_ONE_SEED = """
    walker-stand quadruped-run reacher-easy pendulum-swingup fish-upright cartpole-swingup_sparse
    hopper-hop finger-turn_hard hopper-stand fish-swim
"""
#: The median run of each comes with the package.
BUNDLED = {
    "sac dmc-cheetah-run": (201, 202, 203),
    "sac dmc-finger-spin": (14, 15, 16),
    **{f"sac dmc-{task}": (11, 12, 13) for task in _WITH_THREE_SEEDS.split()},
}
SEEDS = {
    **BUNDLED,
    **{f"sac dmc-{task}": (11,) for task in _WITH_ONE_SEED.split()},
    "sac HalfCheetah-v5": (4,),
    "ppo Hopper-v5": (5,),
    "ppo playground-CartpoleSwingup": (1, 2, 3),
    "dqn dmc-cartpole-balance": (1, 2, 3),
    "drqv2 dmc-cartpole-swingup": (201,),
    "sac_ae dmc-cartpole-swingup": (201,),
}


def train(name: str, seed: int, folder: Path) -> sm.Run:
    algo, env = name.split()
    return sm.train(sm.load_config(algo, env, seed=seed, log_folder=folder, verbose=0), resume=True)


def score(run: sm.Run) -> float:
    return run.evaluations[-1]["mean_return"]


def published_sac(env: str) -> str:
    curves = (x for x in published_curves(env, {"state"}) if x.source == SOURCES["pytorch_sac"])
    return next((f"{x.returns[x.frames.index(500_000)]:.0f}" for x in curves), "")


def row(name: str, folder: Path, *, bundles: bool) -> list[str]:
    runs = [train(name, seed, folder) for seed in SEEDS[name]]
    if bundles and name in BUNDLED:
        bundle(sorted(runs, key=score)[len(runs) // 2])
    return [
        name,
        ", ".join(f"{score(run):,.0f}" for run in runs),
        f"{runs[0].evaluations[-1]['frames'] / 1e6:.2g}M",
        f"{statistics.median(run.evaluations[-1]['wall_seconds'] for run in runs) / 60:.1f}",
        published_sac(name.split()[1]),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("globs", nargs="*", default=["*"], help="such as 'sac dmc-walker-*'")
    parser.add_argument("-f", "--log-folder", type=Path, default=Path("logs/benchmarks"))
    parser.add_argument("--bundle", action="store_true", help="replace SAC's bundled agents")
    arguments = parser.parse_args()
    names = [name for name in SEEDS if any(fnmatchcase(name, x) for x in arguments.globs)]
    print(hardware())
    print_table(
        ["preset", "score of each seed", "frames", "minutes", "published SAC"],
        (row(name, arguments.log_folder, bundles=arguments.bundle) for name in names),
    )
