"""What speed.py times. Each function sets up, and returns a function that works for a moment."""

import itertools
import os
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import sb3_contrib
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import SubprocVecEnv
from torch.utils.flop_counter import FlopCounterMode

import sb3_mujoco as sm
from sb3_mujoco.envs.rendering.opengl import select_opengl
from sb3_mujoco.machine import CORES_VARIABLE, usable_cores
from variants import VARIANTS

Work = Callable[[], int]


class Setup(NamedTuple):
    algo: str
    width: int

    def __str__(self) -> str:
        return f"{self.algo} {self.width}x{self.width}"


def training(
    setup: Setup, env_id: str, library: str, threads: int, vec_env: str = "dummy", **own: Any
) -> Work:
    """The whole `learn` loop. Every library gets the same task, which is ours, and settings."""
    model, chunk = _model(setup, env_id, library, vec_env, **own)
    torch.set_num_threads(threads)

    def work() -> int:
        model.learn(chunk, reset_num_timesteps=False)
        return chunk

    return work


def _model(
    setup: Setup, env_id: str, library: str, vec_env: str, variant: str = "", **own: Any
) -> tuple[Any, int]:
    """And the timesteps of a little work."""
    if library == "sbx":
        import sbx as module
    else:
        module = sm if library == "ours" else sb3 if hasattr(sb3, setup.algo) else sb3_contrib
    if setup.algo == "PPO":
        n_envs, chunk = 8, 2048
        settings: dict[str, Any] = {"n_steps": 256, "batch_size": 64, "n_epochs": 10}
    else:
        n_envs, chunk = 1, 50
        settings = {"batch_size": 256, "learning_starts": 40, "train_freq": 1}
    settings |= {"device": "cpu", "policy_kwargs": {"net_arch": [setup.width] * 2}, **own}
    settings |= VARIANTS[variant](setup.width) if variant else {}
    options: dict[str, Any] = {"discretize": 2} if setup.algo == "DQN" else {}
    env = sm.make_vec_env(env_id, n_envs, vec_env=vec_env, **options)
    model = settings.pop("cls", getattr(module, setup.algo))("MlpPolicy", env, seed=0, **settings)
    model.set_logger(Logger(None, []))
    return model, chunk


def flops(setup: Setup, env_id: str, variant: str = "") -> int:
    """Of the matrix products in one gradient step, as torch counts them."""
    model, chunk = _model(setup, env_id, "ours", "dummy", variant, update_kind="eager")
    model.learn(chunk)
    with FlopCounterMode(display=False) as counter:
        model.train(1, model.batch_size)
    return counter.get_total_flops()


def rltools_sac(width: int, env_id: str) -> Work:
    """It is compiled with this machine's C++ compiler and BLAS, and gets the same settings."""
    os.environ |= {"OPENBLAS_NUM_THREADS": "1", "RL_TOOLS_DISABLE_MKL": "1"}
    if torch.backends.cpu.get_cpu_capability() == "AVX512":  # OpenBLAS misses that on new CPUs.
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"
    import rltools

    def new_env() -> gymnasium.Env:
        return gymnasium.wrappers.TimeLimit(sm.make_env(env_id), 1000)  # It asks for the limit.

    sizes = {"BATCH_SIZE": 256, "HIDDEN_DIM": width}
    state = rltools.SAC(
        new_env,
        enable_evaluation=False,
        interface_name=re.sub(r"\W", "_", f"{env_id}_{width}"),
        STEP_LIMIT=10**6,
        EPISODE_STEP_LIMIT=1000,
        **{f"{part}_{key}": x for part in ("ACTOR", "CRITIC") for key, x in sizes.items()},
    ).State(0)

    def work(count: int = 50) -> int:
        for _ in range(count):
            state.step()
        return count

    work(300)  # It learns once it has a batch.
    return work


def preset(algo: str, env_id: str, cores: int) -> Work:
    """The `learn` loop of a preset, kept to so many cores."""
    from sb3_mujoco.build.envs import build_training_env
    from sb3_mujoco.build.model import build_model
    from sb3_mujoco.resolve.plan import Plan

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    torch.set_num_threads(cores)
    plan = Plan.of(sm.load_config(algo, env_id, seed=0, learning_starts=500))
    model = build_model(plan, build_training_env(plan)).learn(1000)

    def work() -> int:
        before = model.num_timesteps
        return model.learn(200, reset_num_timesteps=False).num_timesteps - before

    return work


def _actions(space: Any, *batch: int) -> "itertools.cycle[np.ndarray]":
    return itertools.cycle(
        np.random.default_rng(0).uniform(-1, 1, (997, *batch, *space.shape)).astype(np.float32)
    )


def stack(env_id: str, n_envs: int, back_end: str, cores: int | None = None) -> Work:
    """Random actions. `sb3-subproc` is SB3's own SubprocVecEnv."""
    if cores:
        os.environ[CORES_VARIABLE] = str(cores)
    env: Any
    if back_end == "sb3-subproc":
        env = SubprocVecEnv([lambda: sm.make_env(env_id)] * n_envs, start_method="fork")
    elif back_end == "bare-envpool":
        import envpool

        from sb3_mujoco.envs.sources import family_of

        name = family_of(spec := gymnasium.spec(env_id)).envpool_id(spec)
        env = envpool.make_gymnasium(name, num_envs=n_envs, num_threads=usable_cores())
    else:
        env = sm.make_vec_env(env_id, n_envs, vec_env=back_end)
    env.reset()
    actions = _actions(env.action_space, n_envs)

    def work() -> int:
        env.step(next(actions))
        return n_envs

    return work


def single(env_id: str, library: str, **options: Any) -> Work:
    """Random actions in one env: ours, or Shimmy's with Gymnasium's wrappers."""
    env: gymnasium.Env
    if library == "ours":
        env = sm.make_env(env_id, **options)
    else:
        select_opengl()
        from dm_control import suite
        from shimmy import DmControlCompatibilityV0

        from sb3_mujoco.envs.sources.dm_control_suite import DMC_TASKS

        view = {
            "render_mode": "rgb_array",
            "render_kwargs": {"height": 84, "width": 84, "camera_id": 0},
        }
        env = DmControlCompatibilityV0(suite.load(*DMC_TASKS[env_id]), **(view if options else {}))
        wrapper = (
            gymnasium.wrappers.AddRenderObservation
            if options
            else gymnasium.wrappers.FlattenObservation
        )
        env = wrapper(env)
    env.reset(seed=0)
    actions = _actions(env.action_space)

    def work() -> int:
        if any(env.step(next(actions))[2:4]):
            env.reset()
        return 1

    return work
