"""The agents that ship with the package."""

import json

import pandas as pd
import pytest

import sb3_mujoco as sm
from sb3_mujoco.errors import RunError
from sb3_mujoco.runs.agent_file import read_agent_file
from sb3_mujoco.runs.pretrained import ROOT, all_pretrained, pretrained_path
from tests import support
from tests.support import tiny

TASKS = """
    ball_in_cup-catch cartpole-swingup cheetah-run finger-spin quadruped-walk reacher-hard
    walker-run walker-walk
""".split()


def summary(algo, env):
    return read_agent_file(pretrained_path(algo, env)).summary


def test_there_is_one_for_each_task_in_under_fifteen_megabytes(cli):
    assert [x.env for x in all_pretrained() if x.algo == "sac"] == [f"dmc-{x}" for x in TASKS]
    assert sum(file.stat().st_size for file in ROOT.rglob("*")) < 15e6
    assert len(cli("list agents").out.splitlines()) == 1 + len(all_pretrained())


@pytest.mark.parametrize("task", TASKS)
def test_it_scores_what_its_run_logged(task, cli):
    """Another CPU rounds differently, and the episodes then take other courses."""
    _, out, err = cli("enjoy --algo sac --json --env", task)
    logged = summary("sac", f"dmc-{task}")["mean_return"]
    assert "bundled pretrained agent" in err
    tolerance = 0.35 if "quadruped" in task else 0.1  # Some of its episodes start on its back.
    assert json.loads(out)["mean_return"] == pytest.approx(logged, rel=tolerance)


def test_a_local_run_comes_first_and_a_particular_one_is_never_replaced(cli):
    words = "enjoy --algo sac --env cartpole-swingup --json"
    for flag in ("--exp-id 1", "--load-checkpoint 5"):
        cli(words, flag, status=2)
    run = sm.train(tiny(n_timesteps=2))
    _, out, err = cli(words)
    assert json.loads(out)["timesteps"] == 2
    assert "bundled" not in err
    (run.path / "run.json").unlink()
    err = cli(words, status=2).err
    assert f"{run.path} has no run.json" in err


def test_a_preset_chooses_among_the_runs_and_then_among_the_bundled_agents(cli):
    words = "enjoy --algo xqc --env cartpole-swingup --json --n-episodes 1 --preset"
    sm.train(tiny("xqc", preset="paper", n_timesteps=2))
    assert "bundled" in cli(words, "cpu").err
    sm.train(tiny("xqc", n_timesteps=3))
    assert [json.loads(cli(words, x).out)["timesteps"] for x in ("paper", "cpu")] == [2, 3]
    assert "has the preset pixel." in cli(words, "pixel", status=2).err
    assert "only one of them" in cli(words, "cpu --exp-id 1", status=2).err


@pytest.mark.parametrize("flag", ["--algo ppo", "--env walker-run", "--load-checkpoint 5"])
def test_its_file_does_not_pass_for_another_agent(flag, cli):
    cli("enjoy --json", ROOT / "sac/dmc-cheetah-run.agent", flag, status=2)


def test_python_opens_it_with_its_config_and_seed_and_exports_its_actor(cli):
    agent = sm.load_pretrained("sac", "cheetah_run")
    assert agent.config.seed == summary("sac", "dmc-cheetah-run")["seed"]
    assert sm.export_agent(agent, "agent.pt2", "torch") < 1e-4
    assert (
        "only what acting needs"
        in cli("export --algo sac --env cheetah-run --format sb3", status=2).err
    )
    with pytest.raises(RunError, match="There are: sac on dmc-ball_in_cup-catch"):
        sm.load_pretrained("ppo", "cheetah-run")


def test_the_scoreboard_has_bundled_the_agent_of_each_first_seed():
    curves = pd.read_csv(support.ROOT / "benchmarks/scoreboard.csv")
    is_first = curves.seed == curves.groupby("env").seed.transform("min")
    firsts = curves[is_first & curves.env.str.fullmatch(r"dmc-\S+|\w+-v5")]
    scores = firsts.groupby("env").score.last().to_dict()
    assert scores
    assert {env: round(summary("xqc", env)["mean_return"]) for env in scores} == scores


@pytest.mark.slow
@pytest.mark.parametrize(
    "env", ["dmc-humanoid-walk", "dmc-dog-walk", "dmc-hopper-hop", "HalfCheetah-v5"]
)
def test_a_scoreboard_agent_scores_about_what_it_did(env):
    best = max(sm.load_pretrained("xqc", env).evaluate(n_episodes=2).returns)
    assert best == pytest.approx(summary("xqc", env)["mean_return"], rel=0.2)


@pytest.mark.parametrize(
    ("algo", "env", "is_told"),
    [("sac", "hopper-hop", True), ("sac", "cheetah-run", False), ("xqc", "hopper-hop", False)],
)
def test_training_names_the_far_better_algorithm(messages, algo, env, is_told):
    sm.train(tiny(algo, env, n_timesteps=2))
    score = summary("xqc", "dmc-hopper-hop")["mean_return"]
    line = f"--algo xqc does far better on this task: its preset scores {score:.0f}."
    assert [text for text in messages() if "far better" in text] == [line] * is_told
