"""Studies that meet damage, divergence and other studies."""

import json
import shutil
import sys

import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.trial import TrialState, create_trial

from sb3_mujoco.launch.jobs import Job
from sb3_mujoco.tuning.options import StudyOptions
from sb3_mujoco.tuning.sampling import new_params
from sb3_mujoco.tuning.storage import Storage
from tests.support import needs
from tests.tuning.studies import FOLDER, command, states, trials


def journal_of_five(parallel):
    """Each trial scores its own parameter."""
    with Storage("s", FOLDER).connect() as connection:
        study = optuna.create_study(study_name="s", storage=connection)
        space = {"x": FloatDistribution(0, 9)}
        for group in ([0], [1, 2], [3, 4]) if parallel else ([n] for n in range(5)):
            for n in group:
                trial = create_trial(state=TrialState.RUNNING, params={"x": n}, distributions=space)
                connection.create_new_trial(study._study_id, trial)
            for n in group:
                connection.set_trial_user_attr(n, "note", n)
                connection.set_trial_state_values(n, TrialState.COMPLETE, [n])
    return (FOLDER / "journal.log").read_bytes().splitlines(keepends=True)


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize("garbage", [b'{"op_co\n', b"\0\xff\0\n", b"17\n"])
def test_a_damaged_line_costs_at_most_its_own_trial(parallel, garbage, messages):
    lines = journal_of_five(parallel)
    for index in range(1, len(lines) - 1):
        (FOLDER / "journal.log").write_bytes(
            b"".join([*lines[:index], garbage, *lines[index + 1 :]])
        )
        complete = [trial for trial in trials() if trial.state == TrialState.COMPLETE]
        assert len(complete) >= 4, json.loads(lines[index])
        assert all(t.number == t.value == t.params["x"] for t in complete)
        assert f"line {index + 1}," in messages()[-1]


@pytest.mark.slow
def test_a_study_goes_on_past_a_damaged_line_and_keeps_it(cli):
    cli(command(), "--n-trials 2 --no-optim-plots")
    lines = (file := FOLDER / "journal.log").read_text().splitlines(keepends=True)
    file.write_text(damaged := "".join([*lines[:3], "damaged\n", *lines[4:]]))
    assert "line 4" in cli(command(), "--n-trials 1 --no-optim-plots").err
    assert states() == ["COMPLETE"] * 3
    assert file.read_text().startswith(damaged)


@pytest.mark.slow
def test_another_study_does_not_take_over_the_runs_of_the_first(cli):
    words = command() + "--n-trials 1 --no-optim-plots --optimization-log-path elsewhere"
    cli(words)
    shutil.rmtree("logs")
    assert "elsewhere/s belongs to a study" in cli(words, status=2).err


@pytest.mark.slow
def test_halving_compares_a_trial_with_the_preset(cli):
    words = command({"env_kwargs.x": {"low": 1, "high": 2}}, env_kwargs={"x": 9})
    cli(words, "--n-trials 2 --pruner halving --no-optim-plots")
    assert states() == ["COMPLETE", "PRUNED"]


def test_tpe_learns_to_avoid_what_diverges():
    space = {"x": FloatDistribution(0, 1)}

    def trial(x):
        failed = {"state": TrialState.FAIL, "user_attrs": {"ending": "diverged"}}
        return create_trial(
            params={"x": x}, distributions=space, **failed if x > 0.5 else {"value": x}
        )

    history = [trial(n / 40) for n in range(40)]
    draws = [new_params(history, space, StudyOptions(), seed)["x"] for seed in range(20)]
    assert sum(x > 0.6 for x in draws) <= 2


def test_a_worker_never_sees_a_password_in_its_command(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["tune", "--storage=postgresql://me:s3cret@127.0.0.1/db"])
    assert Job("", None, None).argv == ["tune", "--storage=postgresql://me:***@127.0.0.1/db"]


@pytest.mark.parametrize(
    ("nodes", "cores", "gpus", "slots"),
    [
        ([{"CPU": 8, "GPU": 1}], 1, 0.2, 5),
        ([{"CPU": 8, "GPU": 2}], 1, 0.4, 4),
        ([{"CPU": 3}, {"CPU": 3}], 2, 0, 2),
        ([{"CPU": 3}, {"CPU": 3}], 4, 0, 0),
        ([{"CPU": 8}, {"CPU": 1, "GPU": 1}], 2, 1, 0),
    ],
)
def test_ray_tasks_fit_node_by_node(nodes, cores, gpus, slots):
    needs("ray")
    from sb3_mujoco.launch.ray_tasks import count_slots

    assert count_slots(nodes, cores, gpus) == slots
