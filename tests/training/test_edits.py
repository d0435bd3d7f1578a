"""A run trains the code that it stores, and an edit never mixes two tasks."""

import importlib
import sys
import time
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

import sb3_mujoco as sm
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.reports.grouping import group_records
from sb3_mujoco.reports.reading import read_records
from tests.support import assert_same_run, tiny, tiny_words
from tests.training.test_resume import interrupt
from tests.user_code import HOOK

pytestmark = pytest.mark.usefixtures("own_modules")
TASK = """
from tests.user_tasks import Cart
{imports}

class Paid(Cart):
    def reward(self, sim):
        {inside}
        return PAY + 1e-9 * sim.qvel[:, 0]
"""
ENV = "paid.py:Paid"


def write(pay=1, imports="from pay import PAY", inside=""):
    Path("paid.py").write_text(TASK.format(imports=imports, inside=inside))
    Path("pay.py").write_text(f"PAY = {pay}")


def score(run):
    return round(run.evaluations[-1]["mean_return"] / 25, 3)


def config(env=ENV, **changes):
    return tiny(env=env, **{"learning_rate": 1e-3, "callback": HOOK, **changes})


@pytest.mark.parametrize(
    "way",
    [
        {"imports": "try:\n    from pay import PAY\nexcept ImportError:\n    PAY = 0"},
        {"imports": "if True:\n    import pay\nPAY = pay.PAY"},
        {"imports": "import importlib\nPAY = importlib.import_module('pay').PAY"},
        {"imports": "", "inside": "from pay import PAY"},
    ],
    ids=["try", "if", "import_module", "function"],
)
def test_a_helper_is_tracked_and_run_again_wherever_it_is_imported(way):
    write(1, **way)
    run = sm.train(config(n_timesteps=2))
    write(2, **way)
    with pytest.raises(ConfigError, match=r"pay\.py changed"):
        sm.resume(run, n_timesteps=4, trust=True)
    second = sm.train(config(n_timesteps=2))
    assert (score(run), score(second)) == (1, 2)
    assert next(second.path.glob("sources/**/pay.py")).read_text() == "PAY = 2"


def test_a_class_or_a_config_from_before_an_edit_trains_the_new_code():
    write(imports="PAY = 1")
    early = config(n_timesteps=2)
    cls = sys.modules["paid"].Paid
    for pay in (2, 3):
        write(imports=f"PAY = {pay}")
        assert sm.make_env(cls, seed=0).step(np.zeros(2))[1] == pytest.approx(pay)
        assert score(sm.train(early)) == score(sm.train(config(cls, n_timesteps=2))) == pay


def test_an_edit_during_a_run_does_not_reach_it_and_a_broken_file_can_be_mended(hook):
    write()
    hook(lambda _: (write("5 +"), sm.make_env(ENV)))
    assert score(sm.train(config(n_timesteps=2))) == 1
    hook()
    with pytest.raises(ConfigError, match="SyntaxError"):
        config()
    assert sm.make_env("Pendulum-v1").spec.id == "Pendulum-v1"
    write(5)
    assert score(sm.train(config(n_timesteps=2))) == 5


def test_an_edit_between_the_users_own_import_and_the_first_run_counts(monkeypatch):
    write()
    monkeypatch.syspath_prepend(".")
    monkeypatch.setitem(sys.modules, "notebook", notebook := ModuleType("notebook"))
    exec("from paid import Paid\nclass Child(Paid): pass", vars(notebook))
    time.sleep(0.02)  # The clock of a file system is coarse.
    write(2)
    assert score(sm.train(config(notebook.Child, n_timesteps=2))) == 2
    write(3)
    for name in ("pay", "paid"):
        importlib.reload(sys.modules[name]).PAY = 7
    assert score(sm.train(config(n_timesteps=2))) == 7
    write(imports="")
    with pytest.raises(ConfigError, match="'PAY' is not defined"):
        sm.train(config(n_timesteps=2))


def test_a_file_of_data_is_tracked_unless_the_task_writes_it():
    np.save("pay.npy", 1)
    inside = "np.save('log.npy', 0), np.load('log.npy')"
    write(imports="import numpy as np\nPAY = np.load('pay.npy')", inside=inside)
    run = sm.train(config(n_timesteps=2))
    assert not [name for name in run.metadata["sources"] if "log" in Path(name).name]
    np.save("pay.npy", 2)
    with pytest.raises(ConfigError, match=r"pay\.npy changed"):
        sm.resume(run, n_timesteps=4, trust=True)
    assert score(sm.train(config(n_timesteps=2))) == 2


def test_a_deleted_helper_is_a_change():
    write(imports="try:\n    from pay import PAY\nexcept ImportError:\n    PAY = 0")
    run = sm.train(config(n_timesteps=2))
    Path("pay.py").unlink()
    with pytest.raises(ConfigError, match=r"pay\.py changed"):
        sm.resume(run, n_timesteps=4, trust=True)


@pytest.mark.parametrize("algo", ["sac", "xqc"])
def test_after_a_new_reward_nothing_of_the_old_one_is_left(hook, algo):
    write(100)
    run, models = sm.train(config(algo=algo, normalize=True)), []
    write(-1)
    hook(lambda model: models.append((model, model._n_updates)))
    sm.resume(run, n_timesteps=256, trust=True, allow_changed_sources=True)
    model, updates = models[-1][0], [count for _, count in models]
    assert model.replay_buffer.size() == 128
    assert model.replay_buffer.rewards[:128] == pytest.approx(-1)
    assert updates[0] == updates[40] < updates[42]
    assert abs(model.get_vec_normalize_env().ret_rms.mean) < 25
    assert sm.load_agent(run, "best", trust=True).timesteps > 128
    sm.train(config(algo=algo, normalize=True, n_timesteps=256, seed=4))
    groups = group_records(read_records([Path("logs")], []), [])
    assert [[round(r.best_return) for r in group.records] for group in groups] == [[-25], [-25]]


def test_a_resume_after_an_edit_is_exact_too(hook):
    write(100)
    runs = [sm.train(config(log_folder=folder, buffer_size=60)) for folder in "ab"]
    write(-1)
    for run, budgets in zip(runs, ([256], [150, 200, 256]), strict=True):
        for budget in budgets:
            sm.resume(run, n_timesteps=budget, trust=True, allow_changed_sources=True)
    assert_same_run(*runs, logs=("episodes",))


def test_an_edit_that_leaves_the_task_as_it_is_costs_nothing(hook):
    write()
    run = interrupt(config(), hook, 70)
    write("1  # for each frame\nif __name__ == '__main__':\n    print(PAY)", inside='"""Pays."""')
    sm.resume(run, trust=True, allow_changed_sources=True)
    assert_same_run(run, sm.train(config()))


@pytest.mark.slow
def test_a_study_does_not_mix_two_rewards(cli):
    write()
    command = f"tune --n-trials 1 --confirm-seeds 0 --no-optim-plots {tiny_words(env=ENV)}"
    cli(command)
    write(2)
    assert "has been edited" in cli(command, status=2).err
