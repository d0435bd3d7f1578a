"""dm_control's manipulation tasks and locomotion examples, which its `composer` library builds."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sb3_mujoco.envs.sources.dm_control import DMControlFamily

if TYPE_CHECKING:
    from pathlib import Path

    from gymnasium.envs.registration import EnvSpec

_FRAME_MICROSECONDS = 1000
_MANIPULATION_FRAMES = 250  # Each is worth 1 at most.
_WITH_VISION = """
    lift_brick lift_large_box place_brick place_cradle reach_duplo reach_site
    reassemble_3_bricks_fixed_order reassemble_5_bricks_random_order stack_2_bricks
    stack_2_bricks_moveable_base stack_2_of_3_bricks_random_order stack_3_bricks
""".split()
_MANIPULATION = [
    *(f"{task}_{kind}" for task in _WITH_VISION for kind in ("features", "vision")),
    "stack_3_bricks_random_order_features",
]
#: The frames of an episode, at most.
_LOCOMOTION = {
    "cmu_humanoid_go_to_target": 1000,
    "cmu_humanoid_heterogeneous_forage": 834,
    "cmu_humanoid_maze_forage": 1000,
    "cmu_humanoid_run_gaps": 1000,
    "cmu_humanoid_run_walls": 1000,
    "rodent_escape_bowl": 1000,
    "rodent_maze_forage": 1500,
    "rodent_run_gaps": 1500,
    "rodent_two_touch": 1500,
}
COMPOSER_TASKS = {
    f"dmc-{library}-{task}": (library, task)
    for library, tasks in (("manipulation", _MANIPULATION), ("locomotion", _LOCOMOTION))
    for task in sorted(tasks)
}


class DMControlComposer(DMControlFamily):
    tasks = COMPOSER_TASKS
    entry_point = "sb3_mujoco.envs.sources.dm_control_composer_env:ComposerEnv"
    length_keys = ("env_kwargs.episode_length", "episode_length")

    def episode_length(self, spec: EnvSpec) -> int:
        _, task = self.domain_and_task(spec)
        return _LOCOMOTION.get(task, _MANIPULATION_FRAMES)

    def return_range(self, spec: EnvSpec) -> tuple[float, float] | None:
        library, _ = self.domain_and_task(spec)
        return (0.0, _MANIPULATION_FRAMES) if library == "manipulation" else None

    def microseconds_per_frame(self, spec: EnvSpec) -> int:
        return _FRAME_MICROSECONDS

    def source_files(self, spec: EnvSpec) -> list[Path]:
        from sb3_mujoco.envs.sources.dm_control_composer_env import source_file

        return [source_file(*self.domain_and_task(spec))]
