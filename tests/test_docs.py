"""The manual's examples work, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
import stable_baselines3 as sb3

import sb3_mujoco as sm
from sb3_mujoco.config.arguments import parameters
from sb3_mujoco.config.env_options import Discretize, Distractors, FrameStack, Normalize, Pixels
from sb3_mujoco.config.schema import Hyperparameters
from tests.support import ROOT, needs, python, table

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["python.md", "migrating.md"])
def test_the_python_examples_run(name):
    examples = blocks(ROOT / "docs" / name, "python")
    assert examples
    python("-c", "\n".join(examples))


@pytest.mark.slow
@pytest.mark.gl
def test_the_tutorial_works_as_it_is_typed_with_shorter_runs(cli):
    for command in "".join(blocks(ROOT / "docs/tutorial.md", "sh")).splitlines():
        shorter = re.sub(r"(-n|--eval-freq) \d+", r"\1 24", command)
        shorter += " -params episode_length:24" * ("--video" in command or "sweep" in command)
        cli(*shlex.split(shorter)[1:])
    assert {"dog.mp4", "cheetah.mp4"} <= {file.name for file in Path().iterdir()}
    assert [run.name for run in Path("logs/sac").iterdir()] == ["dmc-cheetah-run_1"]
    assert len(list(Path("logs/gamma/sac").iterdir())) == 6
    assert "gamma=0.98" in Path("report/report.html").read_text()


@pytest.mark.slow
def test_the_page_on_own_algorithms_works_as_it_is_typed(cli, own_modules):
    page = ROOT / "docs/own_algorithm.md"
    smooth, priorities, annealed, agent, script = blocks(page, "python")
    Path("mine.py").write_text(smooth + annealed)
    Path("agent.py").write_text(agent)
    Path("priorities.py").write_text(priorities)
    commands = "".join(blocks(page, "sh")).splitlines()
    commands.append(commands[-1].replace("agent.py:SmallAgent", "mine:AnnealedSAC"))
    for command in commands:
        _, program, words = command.split(maxsplit=2)
        outcome = cli(program.removesuffix(".py"), words)
        assert "Score: " in outcome.out
        assert "Warning" not in outcome.err
    run = sm.Run(Path("logs/mine.SmoothSAC/dmc-cartpole-swingup_1"))
    assert float(table(run, "progress")[-1]["train/roughness"]) > 0
    exec(script, names := {})
    assert names["agent"].model.smoothness == 0.5


@pytest.mark.slow
@pytest.mark.gl
def test_the_page_on_own_robots_works_as_it_is_typed(cli, own_modules):
    needs("onnxscript")
    page = ROOT / "docs/own_robot.md"
    for command in "".join(blocks(page, "sh")).splitlines()[:5]:
        cli(command.removeprefix("sb3-mujoco"), "-n 64" * (" train " in command))
    assert {"pogo.mp4", "pogo.onnx", "pogo.onnx.json"} <= {file.name for file in Path().iterdir()}
    Path("page.py").write_text("".join(blocks(page, "python")))
    for task in ("Pogo", "Commanded"):
        cli(f"train --algo sac --env page.py:{task} --dry-run")


@pytest.mark.slow
def test_the_go1_example_passes_the_check(cli, own_modules):
    needs("envpool_assets_mujoco_large")
    task, settings = ROOT / "examples/go1.py", ROOT / "examples/go1.yml"
    outcome = cli("train --algo xqc --dry-run --conf-file", settings, "--env", Path(f"{task}:Go1"))
    assert "Warning" not in outcome.err.replace("Warning: Compiling", "")


@pytest.mark.slow
def test_the_examples_for_contributors_run():
    """In a process of their own, since each adds a row to a table."""
    examples = blocks(ROOT / "CONTRIBUTING.md", "python")
    assert len(examples) == 4
    python("-c", "\n".join(examples))


def test_the_yaml_examples_resolve(cli, own_modules):
    cli("new pogo")
    for example in (example for page in PAGES for example in blocks(page, "yaml")):
        Path("example.yml").write_text(example)
        command = "tune" if "search:" in example else "train"
        env = "pogo.py:Pogo" if example.startswith("Pogo:") else "cheetah-run"
        cli(command, f"--algo ppo --env {env} --conf-file example.yml --dry-run")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert heading in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in titles]


def test_the_reference_of_flags_is_current():
    out, _ = python(ROOT / "docs/make_flags.py")
    assert out == (ROOT / "docs/flags.md").read_text(), "python docs/make_flags.py > docs/flags.md"


def test_the_manual_has_every_key_and_public_name():
    text = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    code = " ".join(re.findall(r"(?s)```.*?```|`[^`]+`", text))
    sections = (Hyperparameters, Pixels, Distractors, Discretize, FrameStack, Normalize)
    names = {*sm.__all__, *(key for section in sections for key in section.model_fields)}
    for cls in (sm.SAC, sm.DrQv2, sm.SACAE):
        names |= parameters(cls)[0].keys() - parameters(sb3.SAC)[0].keys()
    assert [name for name in sorted(names) if not re.search(rf"\b{name}\b", code)] == []
