"""An agent as one file that can be handed on, with a model card."""

import json
from pathlib import Path

import jinja2

from sb3_mujoco.build.agent_files import load_agent_file, to_agent_file
from sb3_mujoco.build.model import build_model_for_replay
from sb3_mujoco.config.yaml_file import dump_yaml
from sb3_mujoco.evaluation.agent import Agent
from sb3_mujoco.evaluation.probes import compare, probes
from sb3_mujoco.runs.agent_file import AgentFile, read_agent_file


def write_agent_file(agent: Agent, draft: Path, name: str) -> tuple[float, str]:
    """Returns the largest difference from `predict`, and the card of a file called `name`."""
    scores = agent.evaluate()
    facts = {"timesteps": agent.timesteps, "mean_return": scores.mean_return}
    facts |= {"std_return": scores.std_return}
    if scores.success_rate is not None:
        facts["success_rate"] = scores.success_rate
    file = to_agent_file(agent.model, plan := agent._plan, facts)
    draft.write_bytes(file.to_bytes(card := model_card(file, name)))

    model = build_model_for_replay(plan)
    load_agent_file(read_agent_file(draft), Path(name), model, plan.algorithm)
    twin = Agent(model, agent.config, agent.timesteps)
    pairs = zip(probes(twin, 5), probes(agent, 5), strict=True)
    return max(compare(ours.action, theirs.action) for ours, theirs in pairs), card


def model_card(file: AgentFile, name: str) -> str:
    """Markdown with the Hugging Face Hub's header. Users' text stands only in quotes and code."""
    summary = file.summary
    score = f"{summary['mean_return']:.2f} +/- {summary['std_return']:.2f}"
    result = {
        "task": {"type": "reinforcement-learning"},
        "dataset": {"name": summary["env"], "type": summary["env"]},
        "metrics": [{"type": "mean_reward", "value": score}],
    }
    header = {
        "library_name": "sb3-mujoco",
        "pipeline_tag": "reinforcement-learning",
        "tags": ["mujoco", "reinforcement-learning", "stable-baselines3"],
        "model-index": [{"name": summary["label"] or summary["algo"], "results": [result]}],
    }
    text = Path(__file__).with_name("card.md.jinja").read_text(encoding="utf-8")
    return jinja2.Template(text, trim_blocks=True, keep_trailing_newline=True).render(
        summary,
        header=dump_yaml(header),
        score=score,
        file=json.dumps(f"hf://USER/REPO/{name}", ensure_ascii=False),
        frames=summary["timesteps"] * summary["hyperparameters"]["action_repeat"],
        settings=dump_yaml(summary["hyperparameters"]),
    )
