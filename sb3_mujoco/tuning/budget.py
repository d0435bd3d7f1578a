"""From a budget in frames or seconds to a number of timesteps."""

import math
import time

from stable_baselines3.common.logger import Logger
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from sb3_mujoco.build.learner import build_learner
from sb3_mujoco.compiler.torch_threads import torch_threads
from sb3_mujoco.config.schema import Config
from sb3_mujoco.resolve.plan import Plan
from sb3_mujoco.training.iterations import Iterations
from sb3_mujoco.training.start import with_choices_made
from sb3_mujoco.training.teaching import load_teacher
from sb3_mujoco.tuning.options import StudyOptions

_SHARE_FOR_TIMING = 0.05
_MIN_SECONDS_FOR_TIMING = 0.5
#: By then each kind of step has been compiled, also one that comes only now and then.
_UPDATES_THAT_COMPILE = 16


def timesteps_within(config: Config, options: StudyOptions) -> int:
    if options.n_frames:
        return math.ceil(options.n_frames / config.action_repeat)
    return _timesteps_in(config, options.n_seconds) if options.n_seconds else config.n_timesteps


def _timesteps_in(config: Config, seconds: float) -> int:
    """Time the warm-up and a little learning, and extend that to `seconds`.

    Stopping a trial by the clock would leave its schedules half run, and its score unrepeatable.
    """
    plan = with_choices_made(Plan.of(config))
    with (
        build_learner(plan, load_teacher(plan)) as learner,
        torch_threads(plan.config.num_threads or 1),
    ):
        model = learner.model
        model.set_logger(Logger(None, []))
        iterations = Iterations(model, 2**62, [], None, overlaps=bool(plan.config.overlap))
        start = time.monotonic()

        def step() -> float:
            iterations.step()
            return time.monotonic() - start

        warm = step()
        is_off_policy = isinstance(model, OffPolicyAlgorithm)
        while is_off_policy and model._n_updates < _UPDATES_THAT_COMPILE and warm < seconds:
            warm = step()
        warm_timesteps, now = model.num_timesteps, step()
        while now - warm < max(_MIN_SECONDS_FOR_TIMING, _SHARE_FOR_TIMING * seconds):
            now = step()
        rate = (model.num_timesteps - warm_timesteps) / (now - warm)
        return warm_timesteps + max(0, round(rate * (seconds - warm)))
