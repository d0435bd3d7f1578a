"""The JSON file beside an exported policy, which says how to wire it to a robot."""

import json
from contextlib import closing

from sb3_mujoco.config.sections import Fact
from sb3_mujoco.envs.interface import describe_task
from sb3_mujoco.envs.protocols import require_scene
from sb3_mujoco.evaluation.agent import Agent
from sb3_mujoco.export.programs import describe_inputs
from sb3_mujoco.runs.names import short_name

_FORMAT = 1


def outside_export(agent: Agent) -> list[str]:
    """The run's keys that an exported policy does not include."""
    keys = agent.config.keys_with(Fact.OUTSIDE_EXPORT)
    return [key for key in keys if getattr(agent.config, key) not in (None, (), 1)]


def describe(agent: Agent) -> str:
    config, settings = agent.config, agent.config.hyperparameters()
    content: dict[str, object] = {
        "format": _FORMAT,
        "algo": short_name(config.algo),
        "env": short_name(config.env),
        "inputs": describe_inputs(agent),
    }
    with closing(agent._plan.source.bare_env(config)) as env:
        content |= describe_task(env, config.action_repeat)
        if pixels := config.pixels:
            if not pixels.with_state:
                content.pop("observations", None)
            if pixels.n_channels != 3:
                content["max_depth"] = pixels.max_depth or require_scene(env).usual_depth
        if getattr(env.unwrapped, "has_own_act", False):
            content["then_act"] = "The task's own act() changes these controls. Do as it does."
    keys = [*outside_export(agent), "frame_stack", "pixels", "distractors"]
    content["env_keys"] = {key: settings[key] for key in keys if key in settings}
    return json.dumps(content, indent=2, ensure_ascii=False) + "\n"
