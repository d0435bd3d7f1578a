"""A clip of each group's best agent."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sb3_mujoco.config.dmc_tasks import DMC_TASKS
from sb3_mujoco.evaluation.loading import load_agent
from sb3_mujoco.reports.grouping import Group

_SECONDS = 8
_DMC_VIEW = {"width": 320, "height": 240}


class Clip(NamedTuple):
    mp4: bytes
    caption: str


def record_best(group: Group, *, trust: bool, gym_packages: Sequence[str]) -> Clip:
    """The start of an evaluation episode, from the checkpoint with the highest score."""
    record = max(group.records, key=lambda each: each.returns.max())
    agent = load_agent(record.run, "best", trust=trust, gym_packages=gym_packages)
    assert agent.model.env is not None
    rate: Any = agent.model.env.unwrapped.metadata.get("render_fps") or 30
    view = _DMC_VIEW if group.env in DMC_TASKS else {}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "clip.mp4")
        timesteps = max(1, round(_SECONDS * rate))
        agent.evaluate(1, video=file, max_timesteps=timesteps, env_kwargs=view)
        caption = f"{group.method}: seed {record.seed} at its best, {record.returns.max():,.1f}"
        return Clip(file.read_bytes(), caption)
