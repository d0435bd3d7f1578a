"""RL Zoo's command lines."""

import ast
import csv
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml
from stable_baselines3.common.monitor import load_results
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import sb3_mujoco as sm
from sb3_mujoco.cli.entry import _parser
from tests.support import ROOT, assert_same_run, needs, python, table, tiny, tiny_words
from tests.tuning.studies import command
from tests.user_code import COUNTER

pytestmark = pytest.mark.slow


def flags_of(script):
    """Each spelling of each flag in Zoo's source, with every choice or a value of its type."""
    for call in ast.walk(ast.parse(script.read_text())):
        if isinstance(call, ast.Call) and getattr(call.func, "attr", "") == "add_argument":
            keywords = {keyword.arg: ast.unparse(keyword.value) for keyword in call.keywords}
            values = [[{"int": "1", "bool": "True"}.get(keywords.get("type"), "a:1")]]
            if keywords.get("action") == "'store_true'":
                values = [[]]
            elif keywords.get("choices", "").startswith("["):
                values = [[choice] for choice in ast.literal_eval(keywords["choices"])]
            yield from ([name.value, *value] for name in call.args for value in values)


@pytest.mark.parametrize(("script", "count"), [("train", 50), ("enjoy", 20)])
def test_every_flag_of_the_installed_zoo_is_accepted(script, count, zoo):
    parser, flags = _parser(script), list(flags_of(zoo / f"{script}.py"))
    assert len(flags) >= count
    for words in flags:
        assert parser.parse_args(words) != parser.parse_args([]) or "--device" in words


def test_zoos_defaults_spelled_out_change_nothing_and_unused_flags_get_a_line_each(cli):
    line = ["train", tiny_words(), "--seed 1 --eval-freq -1"]
    cli(*line)
    zoos = "--save-freq -1 --num-threads -1 --log-interval -1 -n -1 --vec-env dummy --device auto "
    zoos += "--verbose 1 --n-eval-envs 1 -P --trained-agent= --tensorboard-log="
    unused = "--save-replay-buffer --truncate-last-trajectory True --n-trials 500 --sampler tpe"
    err = cli(*line, zoos, unused).err
    assert err.count("Warning:") == 3
    assert_same_run(*(sm.Run(path) for path in Path("logs/sac").iterdir()))


def test_env_kwargs_replace_the_files_and_reach_both_envs(cli):
    words = tiny_words("sac", COUNTER, env_kwargs={"length": 3})
    cli("train", words, "--env-kwargs reward:2")
    cli("train", words, "--env-kwargs reward:2 --eval-env-kwargs length:4")
    runs = [sm.Run(Path(f"logs/sac/Counter-v0_{number}")) for number in (1, 2)]
    assert [float(table(run, "episodes")[0]["return"]) for run in runs] == [20, 20]
    assert [run.evaluations[0]["mean_return"] for run in runs] == [20, 8]


def test_the_algorithm_is_ppo_unless_it_is_named(cli):
    _, out, err = cli("train --env CartPole-v1 --dry-run --seed -5")
    assert "so it is ppo" in err
    assert [*yaml.safe_load(out)] == ["CartPole-v1"]


@pytest.mark.parametrize(("algo", "back_end"), [("sac", "dummy"), ("ppo_lstm", "shmem")])
def test_several_evaluation_envs_give_the_scores_of_one(algo, back_end, cli):
    settings = {"eval_episodes": 5, "n_timesteps": 64, "episode_length": 200, "normalize": True}
    one = sm.train(tiny(algo, "Hopper-v5", **settings))
    assert_same_run(
        sm.train(tiny(algo, "Hopper-v5", n_eval_envs=2, vec_env=back_end, **settings)), one
    )
    alone, together = (cli("enjoy --json --n-envs", count, one.path).out for count in "13")
    assert alone == together
    assert len(set(json.loads(alone)["returns"])) == 5


def test_a_run_with_a_uuid_is_numbered_found_and_resumed(cli):
    for words in ("", "-uuid --seed 1", "--uuid --seed 1 --resume -n 130", ""):
        cli("train", tiny_words(), words)
    names = sorted(path.name.partition("swingup")[2] for path in Path("logs/sac").iterdir())
    assert re.fullmatch(r"_1 _2_[0-9a-f-]{36} _3", " ".join(names))
    out = cli("enjoy --algo sac --env cartpole-swingup --exp-id 2 --json").out
    assert json.loads(out)["timesteps"] == 130


def test_a_tensorboard_folder_gets_each_run_once_also_across_a_resume(cli):
    for words in ("--seed 1", "--seed 2", "--seed 1 --resume -n 150"):
        cli("train", tiny_words(), "-tb board", words)
    folders = sorted(Path("board/dmc-cartpole-swingup").iterdir())
    boards = [EventAccumulator(str(folder)).Reload() for folder in folders]
    assert [folder.name for folder in folders] == ["SAC_1", "SAC_2"]
    assert [[e.step for e in b.Scalars("eval/mean_return")] for b in boards] == [[128, 150], [128]]


@pytest.mark.parametrize("algo", ["sac", "ppo"])
def test_a_log_interval_of_minus_two_leaves_only_the_last_row(algo, cli):
    _, out, _ = cli("train", tiny_words(algo), "--log-interval -2 --verbose 0 -P")
    assert len(table(sm.Run(Path(f"logs/{algo}/dmc-cartpole-swingup_1")), "progress")) == 1
    assert "Timesteps 128/128" in out


def test_enjoy_plays_so_many_timesteps_and_logs_as_a_monitor(cli):
    run = sm.train(tiny("sac", COUNTER, n_timesteps=2))
    words = "--trust --deterministic --num-threads -1 --load-last-checkpoint --no-render"
    _, out, err = cli("enjoy", run.path, words, "-n 39 --reward-log rewards -P --norm-reward")
    assert (out.count("Episode"), err.count("Played"), err.count("Warning")) == (3, 3, 1)
    assert load_results("rewards")["r"].tolist() == [10, 10, 10]
    assert cli("enjoy", run.path, words, "--verbose 0")[1:] == ("Score: 10.0 +/- 0.0\n", "")
    assert json.loads(cli("enjoy", run.path, words, "-n 9 --json").out)["mean_return"] is None


def test_a_study_takes_zoos_flags(cli):
    flags = "--n-jobs -1 --n-trials 2 --confirm-seeds 0 --sampler auto --no-optim-plots"
    err = cli(command(), flags, "--optimization-log-path trials").err
    assert "the sampler is tpe" in err
    assert len(list(Path("trials").glob("*/trial_[01]/*/*/evaluations.csv"))) == 2
    (trials,) = Path("logs/studies").glob("*/trials.csv")
    assert len(list(csv.DictReader(trials.read_text().splitlines()))) == 2
    assert list(Path().rglob("*.png")) == []


class NotFound(BaseHTTPRequestHandler):
    def do_POST(self):
        self.send_error(404)


@pytest.fixture
def nowhere():
    """An address for all that wandb asks of servers even when offline."""
    with HTTPServer(("127.0.0.1", 0), NotFound) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_track_logs_the_config_and_the_scores_to_wandb_offline(tmp_path, nowhere):
    needs("wandb")
    env = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "HOME": str(tmp_path)}
    env |= {"WANDB_BASE_URL": nowhere, "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL": nowhere}
    env |= {"WANDB_X_DISABLE_STATS": "true", "WANDB_X_DISABLE_MACHINE_INFO": "true"}
    flags = "--track --wandb-project-name my-project --wandb-group my-group -tags my-tag"
    python(ROOT / "train.py", *tiny_words().split(), *flags.split(), env=env)
    run = sm.Run(Path("logs/sac/dmc-cartpole-swingup_1"))
    (record,) = run.path.glob(f"wandb/offline-*/run-{run.metadata['wandb_id']}.wandb")
    score = repr(run.evaluations[-1]["mean_return"])
    for text in ("my-project", "my-group", "my-tag", "batch_size", "train/actor_loss", score):
        assert text.encode() in record.read_bytes()
