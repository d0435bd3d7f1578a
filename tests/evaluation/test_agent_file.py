"""One-file agents. The truth is the run that a file was made from."""

import hashlib
import io
import json
import os
import pickle
import shutil
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import yaml

import sb3_mujoco as sm
from sb3_mujoco.errors import RunError
from sb3_mujoco.runs.pretrained import pretrained_path
from tests.support import EVERY_ALGORITHM, needs, python, tiny, tiny_words

BUNDLED = pretrained_path("sac", "dmc-cartpole-swingup")


@pytest.mark.parametrize("algo", EVERY_ALGORITHM)
def test_a_file_scores_what_its_run_does_and_holds_no_pickle(algo, monkeypatch):
    run = sm.train(tiny(algo, n_timesteps=64))
    assert sm.export_agent(sm.load_agent(run), "one.agent", "agent") == 0
    logged = run.evaluations[-1]["mean_return"]
    shutil.rmtree("logs")
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.delattr(pickle, name)
    assert sm.load_agent("one.agent").evaluate().mean_return == logged
    with zipfile.ZipFile("one.agent") as archive:
        assert json.loads(archive.read("agent.json"))["mean_return"] == logged
        assert os.getcwd().encode() not in archive.read("agent.json")


def test_the_card_has_the_hubs_header_and_a_file_starts_a_new_run(cli):
    run = sm.train(tiny(label='a: "b"\u00e9'))
    assert "hf upload USER/REPO a.agent.md README.md" in cli("export -o a.agent", run.path).out
    header = yaml.safe_load(Path("a.agent.md").read_text(encoding="utf-8").split("---\n")[1])
    assert header["model-index"][0]["name"] == 'a: "b"\u00e9'
    score = header["model-index"][0]["results"][0]["metrics"][0]["value"]
    assert score == f"{run.evaluations[-1]['mean_return']:.2f} +/- 0.00"
    Path("a.agent").rename("renamed.zip")
    assert "Score" in cli("enjoy renamed.zip --no-render").out
    assert "a.agent.md exists" in cli("export -o a.agent", run.path, status=2).err
    later = sm.train(tiny(n_timesteps=2, trained_agent="renamed.zip"))
    weights = (sm.load_agent(each).model.actor.mu.weight for each in (later, run))
    assert next(weights).equal(next(weights))


def test_an_agent_of_the_users_task_runs_its_code_only_with_consent(cli, own_modules):
    cli("new pogo")
    cli("train", tiny_words(env="pogo.py:Pogo"))
    cli("export --env pogo.py:Pogo -o pogo.agent")
    assert "--trust" in cli("enjoy pogo.agent", status=2).err
    assert "is not as it was" not in cli("enjoy pogo.agent --no-render --trust").err
    Path("pogo.xml").write_text(Path("pogo.xml").read_text().replace('mass="4"', 'mass="5"'))
    assert "pogo.xml is not as it was" in cli("enjoy pogo.agent --json --env pogo.py:Pogo").err


def rewritten(**changes):
    with zipfile.ZipFile(BUNDLED) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    summary = {**json.loads(members["agent.json"]), **changes.pop("summary", {})}
    members = {**members, "agent.json": json.dumps(summary), **changes}
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            if member is not None:
                archive.writestr(name, member)
    return content.getvalue()


def npz(allow_pickle=False, **arrays):
    np.savez(content := io.BytesIO(), allow_pickle=allow_pickle, **arrays)
    return content.getvalue()


def claiming_terabytes():
    header = {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(array := io.BytesIO(), header)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("actor.mu.weight.npy", array.getvalue())
    return content.getvalue()


def with_settings(**keys):
    return rewritten(summary={"hyperparameters": {"n_timesteps": 1, **keys}})


WHOLE = BUNDLED.read_bytes()
BAD_FILES = {
    "empty": (lambda: b"", "damaged"),
    "cut": (lambda: WHOLE[:-200], "damaged"),
    "flipped": (lambda: WHOLE[:9000] + bytes([WHOLE[9000] ^ 1]) + WHOLE[9001:], "damaged"),
    "escaping": (lambda: rewritten(**{"../../evil.py": "1"}), "holds '../../evil.py'"),
    "no weights": (lambda: rewritten(**{"weights.npz": None}), "damaged"),
    "no statistics": (lambda: rewritten(**{"normalization.npz": None}), "without `normalize`"),
    "other weights": (lambda: rewritten(**{"weights.npz": npz(x=np.ones(1))}), "it lacks actor"),
    "pickle": (lambda: rewritten(**{"weights.npz": npz(True, x=np.array([{}]))}), "damaged"),
    "huge array": (lambda: rewritten(**{"weights.npz": claiming_terabytes()}), "may hold 500 MB"),
    "newer": (lambda: rewritten(summary={"format": 99}, extra="1"), "Upgrade"),
    "wrong type": (lambda: rewritten(summary={"seed": "1"}), "lacks seed"),
    "huge network": (lambda: with_settings(policy_kwargs={"net_arch": [10**6] * 2}), "net_arch"),
    "a wrapper": (lambda: with_settings(env_wrapper="this.Zen"), "--trust"),
    "an env": (lambda: rewritten(summary={"env": "this:Zen"}), "--trust"),
    "an algorithm": (lambda: rewritten(summary={"algo": "/tmp/x.py:Zen"}), "--trust"),
    "a package": (lambda: rewritten(summary={"gym_packages": ["this"]}), "--trust"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused_and_nothing_is_written(cli, name):
    make, message = BAD_FILES[name]
    Path("bad.agent").write_bytes(make())
    assert message in cli("enjoy bad.agent --json", status=2).err
    assert os.listdir() == ["bad.agent"]


def test_a_file_that_is_too_large_or_unpacks_to_too_much_is_refused(monkeypatch):
    monkeypatch.setattr("sb3_mujoco.runs.agent_file.LARGEST_BYTES", 1_000_000)
    for content in (rewritten(**{"README.md": "0" * 2_000_000}), bytes(2_000_000)):
        Path("large.agent").write_bytes(content)
        with pytest.raises(RunError, match="holds 2 MB"):
            sm.load_agent("large.agent")


class Hub(BaseHTTPRequestHandler):
    """Answers as the Hub does for files that are stored whole."""

    def do_HEAD(self):
        is_known = self.path.startswith("/me/cart/resolve/")
        is_huge = self.path.endswith("huge.agent")
        self.send_response(200 if is_known else 404)
        self.send_header("ETag", f'"{hashlib.sha256(WHOLE).hexdigest()}"')
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("Content-Length", str(10**10 if is_huge else len(WHOLE) * is_known))
        self.end_headers()

    def do_GET(self):
        self.server.downloads.append(self.path)
        self.do_HEAD()
        self.wfile.write(WHOLE * self.path.startswith("/me/cart/resolve/"))

    def log_message(self, *_):
        pass


@pytest.mark.slow
def test_a_file_comes_from_the_hub_and_then_from_its_cache(tmp_path):
    needs("huggingface_hub")
    program = """
import sys, sb3_mujoco as sm
from sb3_mujoco.cli import main
for address in sys.argv[1:]:
    print(main(["enjoy", address, "--json", "--n-episodes", "1"]), flush=True)
"""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.downloads = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
        env |= {"HF_HUB_DISABLE_TELEMETRY": "1", "NO_PROXY": "127.0.0.1", "HF_HUB_OFFLINE": None}
        names = ["me/cart/a/b.agent"] * 2 + ["me/cart/huge.agent", "me/no/x", "me/cart/../x", "me"]
        out, err = python("-c", program, *(f"hf://{name}" for name in names), env=env)
        server.shutdown()
    lines = out.splitlines()
    assert json.loads(lines[0])["mean_return"] == sm.load_agent(BUNDLED).evaluate(1).mean_return
    assert lines[1:] == ["0", lines[0], "0", "2", "2", "2", "2"]
    assert len([path for path in server.downloads if "resolve" in path]) == 1
    for message in ("Loaded hf://me/cart/a/b.agent", "10,000 MB", "Cannot download", "the form"):
        assert message in err
