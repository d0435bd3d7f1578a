"""What a task's actions and observations mean. An edit of a user's own task can change that."""

from contextlib import closing

from sb3_mujoco.envs.interface import describe_task
from sb3_mujoco.random_streams import preserved_random_state
from sb3_mujoco.resolve.plan import Plan
from sb3_mujoco.resolve.sources import task_files
from sb3_mujoco.runs.sources import MODELS


def wiring_of(plan: Plan) -> dict[str, object]:
    """As plain data. It is empty unless the user's own files make a MuJoCo task."""
    source, config = plan.source, plan.config
    files = task_files(source, config)
    if not (files and (source.batched_task(config) or any(x.suffix in MODELS for x in files))):
        return {}
    with preserved_random_state(), closing(source.bare_env(config)) as env:
        task = describe_task(env)
    actuators = task.get("actuators", ())
    return {
        "control period": task.get("control_period"),
        "actuators": [each.get("name") for each in actuators],
        "control ranges": [each.get("control_range") for each in actuators],
        "observations": [f"{x['name']} ({x['size']})" for x in task.get("observations", ())],
    }
