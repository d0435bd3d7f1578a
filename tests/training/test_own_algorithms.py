"""A user's own algorithm is treated like a built-in one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import stable_baselines3 as sb3
import torch

import sb3_mujoco as sm
from sb3_mujoco.errors import ConfigError, InputError, UntrustedError
from tests.support import TINY, assert_equal, assert_same_run, python, stored, tiny, tiny_words
from tests.training.test_resume import interrupt
from tests.user_algorithms import (
    Accumulating,
    CountingBuffer,
    Curious,
    Forgetful,
    OnStockSAC,
    TinyDDPG,
)
from tests.user_code import HOOK

pytestmark = pytest.mark.usefixtures("own_modules")
MINE = """
from pathlib import Path
import sb3_mujoco as sm

Path("imported").touch()

class MySAC(sm.SAC):
    def __init__(self, *args, push: float = 1.0, **kwargs):
        self.push = push
        super().__init__(*args, **kwargs)

    def actor_loss(self, batch, actions, log_prob):
        return super().actor_loss(batch, actions, log_prob) - self.push * actions.mean()
"""
RUN = Path("logs/mine.MySAC/dmc-cartpole-swingup_1")


def small(cls, **changes):
    return tiny(cls, **{**TINY["sac"], "callback": HOOK, **changes})


@pytest.mark.slow
@pytest.mark.parametrize("cls", [Curious, TinyDDPG, OnStockSAC, Accumulating])
def test_a_resume_is_exact_and_a_replay_gives_the_logged_score(cls, hook, messages):
    run = sm.resume(interrupt(small(cls), hook, 70), trust=True)
    assert [text for text in messages() if "resume" in text] == []
    assert run.metadata["algo"] == f"tests.user_algorithms:{cls.__name__}"
    assert_same_run(run, sm.train(small(cls)))
    agent = sm.load_agent(run, trust=True)
    assert type(agent.model) is cls
    assert agent.evaluate().mean_return == run.evaluations[-1]["mean_return"]


def test_a_replay_has_the_declared_state_and_a_new_run_takes_only_its_networks(hook):
    models = []
    hook(models.append)
    run = sm.train(small(Curious))
    replayed = sm.load_agent(run, trust=True).model
    assert (replayed.count, replayed.policy.gain) == (176, pytest.approx(0.9**176))
    sm.train(small(Curious, trained_agent=run.path, n_timesteps=1, seed=9))
    assert_equal(models[-1].predictor.state_dict(), models[0].predictor.state_dict())
    assert (models[-1].count, models[-1].predictor_optimizer.state) == (0, {})


def test_state_that_is_not_declared_is_restored_all_the_same(hook, messages, cli):
    config, models = small(Forgetful, replay_buffer_class=CountingBuffer, n_steps=1), []
    run = interrupt(config, hook, 70)
    hook(models.append)
    sm.resume(run, trust=True)
    assert [text for text in messages() if "resume" in text] == []
    assert models[0].replay_buffer.n_added == 128
    assert_same_run(run, sm.train(config))
    cli("export --trust -o my.agent", run.path)
    for agent in (
        sm.load_agent(run, trust=True),
        sm.load_agent("my.agent", trust=True, algo=config.algo),
    ):
        assert agent.model.policy.visits == 88
        assert agent.model.tau == pytest.approx(config.algo_kwargs["tau"] * 0.99**88)


@pytest.mark.parametrize(
    ("names", "message"),
    [(("cuont",), "no `cuont`.*Did you mean 'count'"), (("env",), "cannot be saved")],
)
def test_a_wrong_declaration_is_refused_before_a_folder_is_made(names, message, monkeypatch):
    monkeypatch.setattr(Curious, "resume_attributes", names)
    with pytest.raises(ConfigError, match=message):
        sm.train(small(Curious))
    assert not Path("logs").exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"bonsu": 1}, "no such key. Did you mean 'bonus'"),
        ({"bonus": "much"}, "bonus: expected a number"),
        ({"decay": "slow"}, "decay: expected a number"),
        ({"gamma": 2}, "gamma: must be between 0 and 1"),
    ],
)
def test_its_own_keys_and_its_parents_are_checked(keys, message):
    with pytest.raises(ConfigError, match=message):
        small(Curious, **keys)


def test_presets_that_a_stock_parent_cannot_take_are_named_and_left_out(messages):
    config = sm.load_config(OnStockSAC, "cheetah-run", shrink="1e-1")
    assert (config.algo_kwargs["shrink"], config.algo_kwargs["tau"]) == (0.1, 0.02)
    assert messages() == [
        "OnStockSAC starts from the presets of sac, without policy_delay, kept_share, "
        "recent_share, which it does not take."
    ]


def test_a_subclass_may_start_from_its_parents_weights():
    parent = sm.train(small("sac"))
    run = sm.train(small(Curious, trained_agent=parent.path, n_timesteps=1, seed=9))
    assert_equal(stored(run)["policy.pth"], stored(parent)["policy.pth"])


def test_a_learn_that_is_not_called_is_named(monkeypatch, messages):
    monkeypatch.setattr(Curious, "learn", lambda self: None, raising=False)
    sm.train(small(Curious, n_timesteps=1))
    assert any(text.startswith("Curious.learn is not called") for text in messages())


class Mistaken(sm.XQC):
    def critic_los(self, batch):
        return 0

    def actor_loss(self, batch, actions, log_prob):
        likeliest = self.policy.actor(batch.observations).chunk(2, 1)[0].tanh()
        return super().actor_loss(batch, actions, log_prob) + likeliest.square().sum(1)


def test_a_misspelled_loss_and_one_that_is_not_a_number_are_named(messages):
    with pytest.raises(InputError, match=r"has the shape \[8\]. Take the .mean"):
        sm.train(tiny(Mistaken, **{**TINY["xqc"], "batch_size": 8}))
    assert "Mistaken.critic_los overrides nothing. Did you mean 'critic_loss'?" in messages()


def test_a_class_that_cannot_be_found_again_is_refused():
    class Local(sm.SAC):
        pass

    with pytest.raises(ConfigError, match="top level of a module"):
        sm.load_config(Local, "cheetah-run")


@pytest.mark.parametrize(
    ("algo", "source", "message"),
    [
        ("mine:MySac", MINE, "no class 'MySac'. Did you mean 'MySAC'"),
        ("mine:Path", MINE, "is not a subclass of an SB3"),
        ("mine.MySAC", MINE, "your own class as module:Class"),
        ("mine:", MINE, "neither module:Class nor file.py:Class"),
        ("other:MySAC", MINE, "Cannot import 'other'"),
        ("other.py:MySAC", MINE, "There is no file"),
        ("mine:MySAC", "x = 1\ny = z", "mine.py, line 2: NameError"),
        ("mine.py:MySAC", "class (", "SyntaxError"),
        (
            "mine:A",
            "import sb3_mujoco as sm\nclass A(sm.AutogradAlgorithm): ...",
            "names no policy",
        ),
    ],
)
def test_a_wrong_name_or_file_gets_a_short_message(algo, source, message, cli):
    Path("mine.py").write_text(source)
    assert message in cli("train --env cheetah-run --algo", algo, status=2).err


@pytest.mark.parametrize("algo", ["mine:MySAC", "mine.py:MySAC"])
def test_opening_its_run_needs_trust(algo, cli):
    Path("mine.py").write_text(MINE)
    assert cli("train", tiny_words(algo, push=3)).out.endswith(f"{RUN} --trust\n")
    shutil.copy(RUN / "config.yml", "own.yml")
    for command in (f"enjoy {RUN}", f"export {RUN}", f"train --resume {RUN} -n 200 -conf own.yml"):
        assert "--trust" in cli(command, status=2).err
    with pytest.raises(UntrustedError):
        sm.resume(RUN)
    out = cli("enjoy --trust --json --env cartpole-swingup --algo", algo).out
    assert json.loads(out)["mean_return"] == sm.Run(RUN).evaluations[-1]["mean_return"]
    assert "is finished" in cli("train --resume", tiny_words(algo, push=3)).err


def test_a_file_that_has_moved_is_named_anew(cli):
    Path("mine.py").write_text(MINE)
    cli("train", tiny_words("mine.py:MySAC"))
    Path("elsewhere").mkdir()
    Path("mine.py").rename("elsewhere/mine.py")
    assert "--algo FILE:CLASS" in cli("enjoy --trust", RUN, status=2).err
    cli("train --trust -n 150 --algo elsewhere/mine.py:MySAC --resume", RUN)
    assert sm.load_agent(RUN, trust=True).timesteps == 150
    assert "not sac" in cli("enjoy --trust --algo sac", RUN, status=2).err


@pytest.mark.slow
def test_it_is_tuned_swept_reported_and_exported_as_itself(cli):
    Path("mine.py").write_text(MINE)
    words, search = tiny_words("mine.py:MySAC"), "search.push:[0,50]"
    cli("tune --n-trials 2 --confirm-seeds 0 --no-optim-plots", words, search)
    assert (
        "params_push" in Path("logs/studies/mine.MySAC_dmc-cartpole-swingup/trials.csv").read_text()
    )
    cli("sweep --seeds 1", words, "--algos mine.py:MySAC sac")
    cli("report --no-video")
    assert "mine:MySAC" in Path("report/scores.csv").read_text()

    cli("export --trust -o agent.pt2", RUN)
    cli("export --trust --format sb3 -o zoo", RUN)
    agent, rows = sm.load_agent(RUN, trust=True), np.ones((2, 5), np.float32)
    exported = torch.export.load("agent.pt2").module()(torch.tensor(rows)).detach()
    np.testing.assert_allclose(exported, agent.predict(rows)[0], atol=1e-5)
    stock = sb3.SAC.load(next(Path("zoo/sac").glob("*/*.zip")))
    assert_equal(stock.policy.state_dict(), agent.model.policy.state_dict())


@pytest.mark.slow
def test_a_class_in_a_training_script_is_found_again_and_the_script_does_not_train_twice():
    training = "sm.train(sm.load_config(MySAC, 'Pendulum-v1', n_timesteps=1, eval_freq=0))"
    Path("mine.py").write_text(f"{MINE}\n{training}")
    python("mine.py")
    run = Path("logs/mine.MySAC/Pendulum-v1_1")
    Path("imported").unlink()
    with pytest.raises(UntrustedError):
        sm.load_agent(run)
    assert not Path("imported").exists()
    with pytest.raises(ConfigError, match="trains when it is imported"):
        sm.load_agent(run, trust=True)
    Path("mine.py").write_text(f"{MINE}\nif __name__ == '__main__':\n    {training}")
    assert sm.load_agent(run, trust=True).model.push == 1
