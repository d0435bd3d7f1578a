"""Studies whose trials take an instant, and whose scores are known."""

from pathlib import Path

import optuna
import yaml

from sb3_mujoco.tuning.storage import Storage
from tests.support import wait_until
from tests.user_code import SCORED

FOLDER = Path("logs/studies/s")
X = {"env_kwargs.x": {"low": 1, "high": 9}}
SMALL = {
    "n_timesteps": 32,
    "n_steps": 8,
    "batch_size": 8,
    "n_epochs": 1,
    "policy_kwargs": {"net_arch": [4]},
}


def command(search=X, algo="ppo", keys=SMALL, confirm="--confirm-seeds 0", **more):
    Path("conf.yml").write_text(yaml.safe_dump({"default": {**keys, **more, "search": search}}))
    return (
        f"tune --algo {algo} --env {SCORED} --conf-file conf.yml --study-name s --seed 0 "
        f"--eval-episodes 1 --n-evaluations 4 {confirm} "
    )


def trials(url=None):
    with Storage("s", FOLDER, url).connect() as connection:
        return optuna.load_study(study_name="s", storage=connection).trials


def states(url=None):
    return [trial.state.name for trial in trials(url)]


def best():
    return next(iter(yaml.safe_load((FOLDER / "best.yml").read_text()).values()))


def slow_worker(other_than=()):
    """The pid of a worker that is in the middle of a slow run."""

    def pids():
        return {int(file.name[4:]) for file in Path().glob("pid-*")} - set(other_than)

    return wait_until(pids).pop()
