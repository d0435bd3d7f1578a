"""Stop a training at random moments, resume it each time, and compare the result.

Half of the SIGKILLs are aimed at a save: they come while a file or folder is half written. SIGTERM
goes to every process of the job, as a scheduler sends it, and a quarter wait for a video.
"""

import argparse
import multiprocessing
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.process import BaseProcess
from pathlib import Path

import psutil
from torch.nn.utils import parameters_to_vector

import sb3_mujoco as sm
from sb3_mujoco.cli.entry import run_command

ROOT = Path(__file__).resolve().parents[1]
TIMESTEPS_PER_KILL = 500  # enough that the run cannot finish before the last kill
WALKER = "--env dmc-walker-walk --eval-env-kwargs width:64 height:64".split()
#: A level of the terrain is judged after each episode, so that it changes between the kills.
GO1 = "--env-kwargs terrain:mixed episodes_per_level:1 --env".split()
TRAININGS = {
    "built-in": ["--algo", "sac", *WALKER],
    "own-step": ["--algo", f"{ROOT}/benchmarks/variants.py:NormalizedCritics", *WALKER],
    "curriculum": ["--algo", "xqc", *GO1, f"{ROOT}/examples/go1.py:Go1"],
    "pixels": ["--algo", "xqc", "--preset", "pixels", *WALKER],
}
SETTINGS = """
    --seed 1 --verbose 0 --num-threads 1 --resume --trust
    --save-freq 100 --keep-checkpoints 2 --eval-freq 300 --eval-episodes 1
    -params n_envs:2 gradient_steps:1 frame_stack:2 episode_length:130 buffer_size:500
    learning_starts:150 batch_size:64 policy_kwargs.net_arch:[64,64]
""".split()
#: Each start is forked from a process that has done the slow imports, and nothing else.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["sb3_mujoco.training.api", "torch._dynamo", "dm_control.suite"])


def train(words: list[str]) -> None:
    sys.exit(run_command(words, "train"))


@contextmanager
def started(words: list[str]) -> Iterator[BaseProcess]:
    process = FORKS.Process(target=train, args=(words,))
    process.start()
    yield process
    process.join()


def run_in(folder: Path) -> sm.Run | None:
    return next((sm.Run(file.parent) for file in folder.glob("*/*_1/run.json")), None)


@contextmanager
def past_a_new_save(folder: Path, words: list[str]) -> Iterator[tuple[BaseProcess, sm.Run]]:
    before = run.checkpoints[-1:] if (run := run_in(folder)) else []
    with started(words) as process:
        while not (run := run_in(folder)) or run.checkpoints[-1:] == before:
            if not process.is_alive():
                sys.exit(f"A resume ended by itself, with exit status {process.exitcode}.")
            time.sleep(0.005)
        yield process, run


def drafts(run: sm.Run) -> set[Path]:
    folders = ("checkpoints", "resume", "resume/replay")
    return {path for folder in folders for path in (run.path / folder).glob(".unfinished-*")}


def stop_in_a_save(run: sm.Run, process: BaseProcess) -> None:
    """A draft lives for a millisecond or so, so the process is held still to look again."""
    job = psutil.Process(process.pid)
    while process.is_alive():
        if drafts(run):
            job.suspend()
            time.sleep(0.01)
            if drafts(run):
                return
            job.resume()
        time.sleep(0.0002)


def kill_once(folder: Path, words: list[str], chance: random.Random) -> bool:
    """True if a save was under way."""
    with past_a_new_save(folder, words) as (process, run):
        if chance.random() < 0.5:
            time.sleep(chance.uniform(0, 0.1))
        else:
            time.sleep(chance.uniform(0.02, 0.04))  # past some of the save that was just seen
            stop_in_a_save(run, process)
        process.kill()
    if process.exitcode != -signal.SIGKILL:
        sys.exit(f"A resume ended by itself, with exit status {process.exitcode}.")
    return bool(drafts(run))


def terminate_once(folder: Path, words: list[str], chance: random.Random) -> tuple[str, float]:
    """What the run was doing, and how long it took to save and exit."""
    with past_a_new_save(folder, [*words, "--video-freq", "300"]) as (process, run):
        job, aims_at_a_video = psutil.Process(process.pid), chance.random() < 0.25
        while aims_at_a_video and process.is_alive() and not job.children():
            time.sleep(0.005)
        time.sleep(chance.uniform(0, 0.2))
        n_scores, children = len(run.evaluations), job.children(recursive=True)
        since = time.monotonic()
        for each in (*children, job):
            with suppress(psutil.NoSuchProcess):
                each.terminate()
    if process.exitcode != 128 + signal.SIGTERM or run.status != "interrupted":
        sys.exit(f"A run ended as {run.status}, with exit status {process.exitcode}.")
    otherwise = "an evaluation" if len(run.evaluations) > n_scores else "training"
    return "a video" if children else otherwise, time.monotonic() - since


def result(folder: Path, words: list[str]) -> tuple[list[float], list[tuple[float, float]]]:
    """The weights and the evaluations at the end of the run."""
    with started(words) as process:
        pass
    if process.exitcode or not (run := run_in(folder)):
        sys.exit(f"The run in {folder} did not finish.")
    weights = parameters_to_vector(sm.load_agent(run, trust=True).model.policy.parameters())
    return weights.tolist(), [(row["timesteps"], row["mean_return"]) for row in run.evaluations]


def survives(name: str, kills: int, is_gentle: bool, chance: random.Random) -> bool:
    def words(folder: Path) -> list[str]:
        length = (kills + 1) * TIMESTEPS_PER_KILL
        return [*TRAININGS[name], "-f", str(folder), "-n", str(length), *SETTINGS]

    with tempfile.TemporaryDirectory() as root:
        killed, whole = Path(root, "killed"), Path(root, "whole")
        if is_gentle:
            stops = [terminate_once(killed, words(killed), chance) for _ in range(kills)]
            counts, longest = Counter(doing for doing, _ in stops), max(s for _, s in stops)
            details = f"the slowest exit took {longest:.1f} s, and they came in {dict(counts)}"
        else:
            in_a_save = sum(kill_once(killed, words(killed), chance) for _ in range(kills))
            details = f"{in_a_save} were killed during a save"
        is_equal = result(killed, words(killed)) == result(whole, words(whole))
    print(f"{name}: {kills} of {kills} resumed; {details}.")
    print(f"The weights and evaluations equal the unbroken run's: {is_equal}", flush=True)
    return is_equal


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trainings", nargs="*", default=[*TRAININGS], help=", ".join(TRAININGS))
    parser.add_argument("--kills", type=int, default=250, help="of each training")
    parser.add_argument("--signal", choices=["kill", "term"], default="kill")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    options = arguments.kills, arguments.signal == "term", random.Random(arguments.seed)
    outcomes = [survives(name, *options) for name in arguments.trainings]
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
