"""Whether bf16 costs score: short runs from the same seeds, in both formats.

Each finished run is added to precision.csv at once, and is not repeated.
"""

import itertools
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from scipy import stats

import sb3_mujoco as sm
from sb3_mujoco.build.learner import Learner, build_learner
from sb3_mujoco.resolve.plan import Plan
from tables import print_table

SCORES = Path(__file__).with_suffix(".csv")
#: They stop while they still improve, where slower learning would show most.
TIMESTEPS, FORMATS = 250_000, ("fp32", "bf16")
SEEDS = {
    ("xqc", "dmc-walker-run"): range(11, 31),
    ("xqc", "dmc-cheetah-run"): range(11, 19),
    ("sac", "dmc-cheetah-run"): range(11, 19),
}


def measure(algo: str, env: str, seed: int, precision: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        keys: dict[str, Any] = {"n_timesteps": TIMESTEPS, "eval_freq": TIMESTEPS, "verbose": 0}
        keys["eval_episodes"] = 10
        config = sm.load_config(
            algo, env, seed=seed, precision=precision, log_folder=folder, **keys
        )
        score = sm.train(config).evaluations[-1]["mean_return"]
    with SCORES.open("a") as file:
        print(algo, env, seed, precision, round(score), sep=",", file=file)


def gradient_errors(algo: str, env: str) -> list[str]:
    """How far bf16's gradients are from fp32's, with a trained run's weights and buffer."""

    def learner(precision: str, **keys: Any) -> AbstractContextManager[Learner]:
        keys |= {"seed": 1, "verbose": 0, "n_timesteps": TIMESTEPS, "precision": precision}
        return build_learner(Plan.of(sm.load_config(algo, env, **keys)))

    def gradients(precision: str) -> Iterator[torch.Tensor]:
        with learner(precision, learning_rate=1e-12) as fresh:
            model: Any = fresh.model.learn(1)
            model.policy.load_state_dict(trained.policy.state_dict())
            for name in {"replay_buffer", "_returns", "num_timesteps"} & vars(trained).keys():
                setattr(model, name, getattr(trained, name))
            model.set_random_seed(0)
            model.train(4, model.batch_size)
        optimizers = model.get_parameters().items()
        for part in ("actor", "critic"):
            (states,) = (x["state"] for name, x in optimizers if part in name and "state" in x)
            yield torch.cat([each["exp_avg"].flatten() for each in states.values()])

    with learner("fp32") as first:
        trained = first.model.learn(TIMESTEPS)
    pairs = zip(*map(list, map(gradients, FORMATS)), strict=True)
    return [f"{algo} on {env}", *(f"{(b - a).norm() / a.norm():.1%}" for a, b in pairs)]


def row(name: str, scores: pd.DataFrame) -> list[str]:
    """The interval is Welch's, for the difference as a share of fp32's mean on the same task."""
    fp32 = scores.score.where(scores.precision == "fp32").groupby([scores.algo, scores.env])
    shares = scores.score / fp32.transform("mean")
    test = stats.ttest_ind(*(shares[scores.precision == x] for x in FORMATS[::-1]), equal_var=False)
    low, high = test.confidence_interval()
    means = [
        f"{scores.score[scores.precision == x].mean():,.0f}" * (name != "all") for x in FORMATS
    ]
    return [name, *means, f"{(low + high) / 2:+.1%} ({low:+.1%} to {high:+.1%})"]


if __name__ == "__main__":
    done = set(pd.read_csv(SCORES).drop(columns="score").itertuples(index=False, name=None))
    for (algo, env), seeds in SEEDS.items():
        for seed, precision in itertools.product(seeds, FORMATS):
            if (algo, env, seed, precision) not in done:
                measure(algo, env, seed, precision)
    table = pd.read_csv(SCORES)
    rows = [row(" on ".join(key), each) for key, each in table.groupby(["algo", "env"])]
    print_table(["", *FORMATS, "difference, with its 95% interval"], [*rows, row("all", table)])
    print_table(["gradient's error", "actor", "critics"], itertools.starmap(gradient_errors, SEEDS))
