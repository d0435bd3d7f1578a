"""A clip of each group's best agent."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sb3_mujoco.evaluation.agent import Agent
from sb3_mujoco.evaluation.video import timesteps_per_second
from sb3_mujoco.loading.agents import load_agent
from sb3_mujoco.reports.grouping import Group

_SECONDS = 8
_WIDTH, _HEIGHT = 320, 240


class Clip(NamedTuple):
    mp4: bytes
    caption: str


def record_best(group: Group, *, trust: bool, gym_packages: Sequence[str]) -> Clip:
    """The start of an evaluation episode, from the checkpoint with the highest score."""
    record = max(group.records, key=lambda each: each.returns.max())
    agent = load_agent(record.run, "best", trust=trust, gym_packages=gym_packages)
    family = agent._plan.source.family
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "clip.mp4")
        record_start(agent, file, _SECONDS, family.video_kwargs(_WIDTH, _HEIGHT))
        caption = f"{group.method}: seed {record.seed} at its best, {record.returns.max():,.1f}"
        return Clip(file.read_bytes(), caption)


def record_start(agent: Agent, file: Path, seconds: float, view: Mapping[str, int]) -> None:
    assert agent.model.env is not None
    timesteps = max(1, round(seconds * timesteps_per_second(agent.model.env)))
    agent.evaluate(1, video=file, max_timesteps=timesteps, env_kwargs=view)
