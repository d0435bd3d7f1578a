"""How much of the speed of bare physics a batch of envs keeps, and how that scales."""

import argparse
import gc
import os
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch
from stable_baselines3.common.vec_env import VecEnv

import sb3_mujoco as sm
from sb3_mujoco.machine import CORES_VARIABLE, release_unused_memory, resident_bytes
from tables import print_table, processor

EXAMPLES = Path(__file__).parents[1] / "examples"
GO1 = f"{EXAMPLES / 'go1.py'}:Go1"
ROUNDS, TIMESTEPS = 20, 100
_STATE = mujoco.mjtState.mjSTATE_INTEGRATION


def go1_options() -> dict[str, Any]:
    randomize = sm.load_config("xqc", GO1, EXAMPLES / "go1.yml").randomize
    return {"randomize": randomize, "frame_stack": 3, "normalize": True}


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def small_actions(env: VecEnv, timesteps: int) -> np.ndarray:
    shape = (timesteps, env.num_envs, *(env.action_space.shape or ()))
    return np.random.default_rng(0).uniform(-0.3, 0.3, shape).astype(np.float32)


def play(env: VecEnv, actions: np.ndarray) -> None:
    for action in actions:
        env.step(action)


def bare_physics(env_id: str, actions: np.ndarray, threads: int) -> Callable[[], None]:
    """`mujoco.batch` alone, with the starts and the controls of the task's own episodes."""
    count = actions.shape[1]
    with sm.make_env(env_id) as env:
        scene = env.get_wrapper_attr("scene")
        substeps = round(1 / env.metadata["render_fps"] / scene.model.opt.timestep)
        bare = Batch(scene.model, count, threads, persistent=True)
        starts, controls = bare.state.copy(), np.zeros(actions.shape)
        for index in range(count):
            env.reset(seed=index)
            mujoco.mj_getState(
                scene.model, env.get_wrapper_attr("scene").data, starts[index], _STATE
            )
            for step, action in enumerate(actions[:, index]):
                is_over = any(env.step(action)[2:4])
                controls[step, index] = env.get_wrapper_attr("scene").data.ctrl
                if is_over:
                    env.reset()

    def play_bare() -> None:
        bare.state[:] = starts
        for control in controls:
            bare.ctrl[:] = control
            bare.step(None, substeps)

    return play_bare


def share_of_bare(name: str, env_id: str, n_envs: int, **options: Any) -> list[str]:
    """The env goes on from round to round, and so its time includes the resets."""
    cells, rates = [name, str(n_envs)], []
    for cores in (1, 2):
        os.environ[CORES_VARIABLE] = str(cores)
        with closing(sm.make_vec_env(env_id, n_envs, seed=0, **options)) as env:
            env.reset()
            actions = small_actions(env, TIMESTEPS)
            bare = bare_physics(env_id, actions, cores)
            gc.collect()  # Setting up leaves much garbage, which would be collected in a round.
            works: list[Callable[[], None]] = [partial(play, env, actions), bare]
            ours, theirs = np.mean([list(map(seconds_of, works)) for _ in range(ROUNDS)], axis=0)
        rates.append(TIMESTEPS * n_envs / ours)
        cells += [f"{rates[-1]:,.0f}", f"{theirs / ours:.0%}"]
    return [*cells, f"{rates[1] / rates[0]:.2f}x"]


def cost_for_each_env(env_id: str, n_envs: int, **options: Any) -> list[str]:
    release_unused_memory()
    before = resident_bytes()
    with closing(sm.make_vec_env(env_id, n_envs, seed=0, episode_length=10, **options)) as env:
        env.reset()
        actions = small_actions(env, 10 * max(1, 256 // n_envs))
        reset = min(seconds_of(env.reset) for _ in range(2))
        step = seconds_of(partial(play, env, actions)) / len(actions)
        size = resident_bytes() - before
    return [
        f"{1e6 * step / n_envs:,.0f}",
        f"{1e6 * reset / n_envs:,.0f}",
        f"{size / 1e3 / n_envs:,.0f}",
    ]


def print_shares() -> None:
    rows = [
        share_of_bare("Go1", GO1, 64),
        share_of_bare("Go1, with all options", GO1, 64, **go1_options()),
        share_of_bare("dmc-cheetah-run", "dmc-cheetah-run", 16),
    ]
    columns = ["frames/s, 1 core", "share of bare", "frames/s, 2 cores", "share of bare"]
    print_table(["task", "envs", *columns, "2 cores to 1"], rows)


def print_scaling() -> None:
    os.environ[CORES_VARIABLE] = "1"
    tasks = {
        "Go1, with all options": (GO1, go1_options()),
        "dmc-cheetah-run": ("dmc-cheetah-run", {}),
    }
    rows = []
    for name, (env_id, options) in tasks.items():
        cost_for_each_env(env_id, 1, **options)  # It loads the libraries.
        rows += [
            [name, f"{n:,}", *cost_for_each_env(env_id, n, **options)] for n in (16, 256, 4096)
        ]
    print_table(["for each env", "envs", "µs for a timestep", "µs for a reset", "kB"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["shares", "scaling"])
    print(processor())
    for table in parser.parse_args().tables:
        {"shares": print_shares, "scaling": print_scaling}[table]()
