"""Draw the pictures of docs/pixels.md: what an agent observes in each visual mode."""

from pathlib import Path
from typing import Any

import imageio.v3 as imageio
import numpy as np

import sb3_mujoco as sm

TASKS = (
    "dmc-cheetah-run",
    "dmc-walker-walk",
    "dmc-cartpole-swingup",
    "dmc-quadruped-walk",
    "Hopper-v5",
)
SIZE = 126
MODES: dict[str, dict[str, Any]] = {
    "reference": {},
    "fast": {"pixels": {"size": SIZE, "quality": "fast"}},
    "background": {"distractors": {"background": "white"}},
    **{
        mode: {"distractors": mode}
        for mode in ("color_easy", "color_hard", "video_easy", "video_hard")
    },
}


BENCHMARK = "cartpole-swingup ball_in_cup-catch finger-spin reacher-easy walker-walk cheetah-run"


def observation(task: str, seed: int, options: dict[str, Any]) -> np.ndarray:
    with sm.make_env(task, **{"pixels": {"size": SIZE}, **options}) as env:
        image = env.reset(seed=seed)[0]
    return np.pad(image, ((0, 0), (1, 1), (0, 0)), constant_values=255)


def as_the_preset_sees(task: str) -> np.ndarray:
    pixels = sm.load_config("xqc", task, preset="pixels").pixels
    return observation(task, 1, {"pixels": pixels}).repeat(4, 0).repeat(4, 1)


if __name__ == "__main__":
    row = np.hstack([as_the_preset_sees(f"dmc-{task}") for task in BENCHMARK.split()])
    imageio.imwrite(Path(__file__).parent / "images" / "small.png", row)
    for name, options in MODES.items():
        row = np.hstack([observation(task, seed, options) for seed, task in enumerate(TASKS)])
        imageio.imwrite(Path(__file__).parent / "images" / f"{name}.png", row)
