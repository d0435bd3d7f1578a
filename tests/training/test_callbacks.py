"""What a callback keeps and what it sets outlast a resume. The unbroken run is the truth."""

import enum
import random
import threading
from collections import defaultdict, namedtuple
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from stable_baselines3.common.callbacks import BaseCallback, EveryNTimesteps
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.utils import LinearSchedule

import sb3_mujoco as sm
from tests.support import TINY, assert_same_run, tiny
from tests.training.test_resume import interrupt
from tests.user_code import HOOK


class Once(BaseCallback):
    def __init__(self, what: str):
        super().__init__()
        self.what = what

    def _on_step(self):
        if self.n_calls == 45:
            CHANGES[self.what](self.model)
        return True


CHANGES = {
    "gamma": lambda model: setattr(model, "gamma", 0.5),
    "tau": lambda model: setattr(model, "tau", 0.5),
    "ent_coef": lambda model: setattr(model, "ent_coef", 0.5),
    "gradient_steps": lambda model: setattr(model, "gradient_steps", 1),
    "constant": lambda model: setattr(model, "lr_schedule", lambda _: 0.01),
    "line": lambda model: setattr(model, "clip_range", LinearSchedule(0.001, 0.002, 1)),
    "buffer": lambda model: setattr(model.rollout_buffer, "gae_lambda", 0.1),
    "noise": lambda model: setattr(
        model, "action_noise", NormalActionNoise(np.ones(1), np.ones(1))
    ),
    "normalizer": lambda model: setattr(model.get_vec_normalize_env(), "training", False),
    "frozen": lambda model: model.policy.action_net.requires_grad_(False),
}
Phase = enum.Enum("Phase", "EARLY LATE")
Place = namedtuple("Place", "phase name")


@dataclass
class Tally:
    total: float = 0


class Sharpen(BaseCallback):
    count = 0

    def _on_step(self):
        self.count += 1
        self.model.tau = 0.01 * self.count
        return True


class Coach(EveryNTimesteps):
    """It keeps state of many kinds, and all of it changes the discount."""

    def __init__(self):
        super().__init__(9, Sharpen())
        self.tally, self.seen, self.phase, self.rng = Tally(), set(), Phase.EARLY, random.Random(0)
        self.by_key = defaultdict(lambda: defaultdict(int))

    def _on_training_start(self):
        self.first, self.history, self.lock = self.model.gamma, [], threading.Lock()
        self.model.gamma /= 2
        self.start, self.bias = (
            self.model.num_timesteps,
            self.model.policy.state_dict().popitem()[1].clone(),
        )

    def _on_step(self):
        self.tally.total += self.rng.random()
        self.history.append(self.locals["rewards"][0])
        self.seen.add(self.n_calls // 7)
        self.by_key[0][self.n_calls // 5] += 1
        self.phase = Phase.LATE if self.n_calls == 50 else self.phase
        sizes = self.tally.total + sum(self.history) + len(self.seen) + len(self.by_key[0])
        if self.n_calls == 3:
            self.late, self.place = defaultdict(int), Place(Phase.EARLY, b"x")
        if self.n_calls > 3:
            self.late[self.phase, self.place.name, self.n_calls // 9] += 1
            sizes += (
                len(self.late) + self.place.phase.value + self.start + abs(self.bias).sum().item()
            )
        self.model.gamma = float(self.first * self.phase.value / 2 - 1 / sizes / 9)
        return super()._on_step()


class Scheduling(BaseCallback):
    def _on_step(self):
        self.model.lr_schedule = lambda progress: progress / 100
        return True


class Snapshotted(BaseCallback):
    def __init__(self):
        super().__init__()
        self.values = iter(range(999))

    def _on_step(self):
        self.model.tau = next(self.values) / 999
        return True

    def get_snapshot(self):
        return self.values.__length_hint__()

    def set_snapshot(self, snapshot):
        self.values = iter(range(999 - snapshot, 999))


class OwnSAC(sm.SAC):
    """Its checkpoints hold what has changed, so that is there before a resume begins."""


def with_callback(algo, cls, **keys):
    return tiny(
        algo, **TINY.get(algo, TINY["sac"]), callback=[HOOK, {f"{__name__}.{cls.__name__}": keys}]
    )


@pytest.mark.parametrize(
    ("algo", "cls", "keys"),
    [
        *(("sac", Once, {"what": x}) for x in ("gamma", "tau", "gradient_steps", "constant")),
        *(("sac", Once, {"what": x}) for x in ("noise", "normalizer")),
        *(("ppo", Once, {"what": x}) for x in ("ent_coef", "line", "buffer", "frozen")),
        *((algo, Coach, {}) for algo in ("sac", "xqc")),
        ("sac", Snapshotted, {}),
        (OwnSAC, Once, {"what": "gamma"}),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_a_resume_is_exact(algo, cls, keys, hook, messages):
    config = with_callback(algo, cls, **keys)
    interrupt(config, hook, 60)
    run = sm.resume(interrupt(config, hook, 90), trust=True)
    assert_same_run(run, sm.train(config))
    assert [text for text in messages() if "resume" in text] == []


def test_what_cannot_be_saved_is_named_once_and_again_at_a_resume(hook, messages):
    sm.resume(interrupt(with_callback("sac", Scheduling), hook, 70), trust=True)
    at_a_save, at_the_resume = (text for text in messages() if "resume" in text)
    assert at_a_save.startswith("`lr_schedule` changes")
    assert "not exact: `lr_schedule`" in at_the_resume


class Planner(BaseCallback):
    def _on_training_start(self):
        self.budget = self.locals["total_timesteps"]
        with Path("starts.txt").open("a") as file:
            print(self.model.num_timesteps, file=file)

    def _on_step(self):
        self.model.tau = self.num_timesteps / self.budget
        return True


def test_at_a_resume_a_callback_starts_with_the_restored_model_and_the_new_budget(hook):
    models = []
    hook(models.append)
    sm.resume(sm.train(with_callback("sac", Planner)), n_timesteps=160, trust=True)
    assert Path("starts.txt").read_text().split() == ["0", "128"]
    assert models[-1].tau == 1
