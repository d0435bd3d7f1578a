"""Stop a training at random moments, resume it each time, and compare the result.

Half of the SIGKILLs are aimed at a save: they come while a file or folder is half written. SIGTERM
goes to every process of the job, as a scheduler sends it, and a quarter wait for a video.
"""

import argparse
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import torch

import sb3_mujoco as sm

TIMESTEPS_PER_SAVE = 100
TIMESTEPS_PER_KILL = 500  # enough that the run cannot finish before the last kill
SETTINGS = f"""
    --algo sac --env dmc-walker-walk --seed 1 --verbose 0 --num-threads 1 --resume
    --save-freq {TIMESTEPS_PER_SAVE} --keep-checkpoints 2 --eval-freq 300 --eval-episodes 1
    --eval-env-kwargs width:64 height:64
    -params n_envs:2 frame_stack:2 episode_length:130 buffer_size:500 learning_starts:150
    batch_size:64 policy_kwargs:dict(net_arch=[64,64])
""".split()


def start(folder: Path, timesteps: int, *flags: str) -> subprocess.Popen[bytes]:
    train = [sys.executable, "-m", "sb3_mujoco", "train", "-f", str(folder), "-n", str(timesteps)]
    return subprocess.Popen([*train, *SETTINGS, *flags], stdout=subprocess.DEVNULL)


def drafts(run: sm.Run) -> set[Path]:
    folders = ("checkpoints", "resume", "resume/replay")
    return {path for folder in folders for path in (run.path / folder).glob(".unfinished-*")}


def stop_in_a_save(run: sm.Run, process: subprocess.Popen[bytes]) -> None:
    """A draft lives for a millisecond or so, so the process is held still to look again."""
    while process.poll() is None:
        if drafts(run):
            process.send_signal(signal.SIGSTOP)
            time.sleep(0.01)
            if drafts(run):
                return
            process.send_signal(signal.SIGCONT)
        time.sleep(0.0002)


def kill_once(run: sm.Run, timesteps: int, chance: random.Random) -> bool:
    """Resume, wait for a new checkpoint, and kill soon after. True if a save was under way."""
    newest = run.checkpoints[-1:]
    with start(run.path.parents[1], timesteps) as process:
        while run.checkpoints[-1:] == newest and process.poll() is None:
            time.sleep(0.005)
        if chance.random() < 0.5:
            time.sleep(chance.uniform(0, 0.2))
        else:
            time.sleep(chance.uniform(0.03, 0.06))  # past some of the save that was just seen
            stop_in_a_save(run, process)
        process.kill()
    if process.returncode != -signal.SIGKILL:
        sys.exit(f"A resume ended by itself, with exit status {process.returncode}.")
    return bool(drafts(run))


def terminate_once(run: sm.Run, timesteps: int, chance: random.Random) -> tuple[str, float]:
    """What the run was doing, and how long it took to save and exit."""
    newest = run.checkpoints[-1:]
    with start(run.path.parents[1], timesteps, "--video-freq", "300") as process:
        job, aims_at_a_video = psutil.Process(process.pid), chance.random() < 0.25
        while run.checkpoints[-1:] == newest and process.poll() is None:
            time.sleep(0.005)
        while aims_at_a_video and process.poll() is None and not job.children():
            time.sleep(0.005)
        time.sleep(chance.uniform(0, 0.5))
        n_scores, children = len(run.evaluations), job.children(recursive=True)
        since = time.monotonic()
        for each in (*children, job):
            with suppress(psutil.NoSuchProcess):
                each.terminate()
    if process.returncode != 128 + signal.SIGTERM or run.status != "interrupted":
        sys.exit(f"A run ended as {run.status}, with exit status {process.returncode}.")
    otherwise = "an evaluation" if len(run.evaluations) > n_scores else "training"
    return "a video" if children else otherwise, time.monotonic() - since


def result(run: sm.Run) -> tuple[torch.Tensor, list[tuple[float, float]]]:
    weights = torch.nn.utils.parameters_to_vector(sm.load_agent(run).model.policy.parameters())
    return weights, [(row["timesteps"], row["mean_return"]) for row in run.evaluations]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--signal", choices=["kill", "term"], default="kill")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    kills, chance = arguments.kills, random.Random(arguments.seed)
    timesteps = (kills + 1) * TIMESTEPS_PER_KILL
    with tempfile.TemporaryDirectory() as folder:
        runs = [sm.Run(Path(folder, name, "sac/dmc-walker-walk_1")) for name in ("killed", "whole")]
        if arguments.signal == "kill":
            in_a_save = sum(kill_once(runs[0], timesteps, chance) for _ in range(kills))
            details = f"{in_a_save} were killed during a save"
        else:
            stops = [terminate_once(runs[0], timesteps, chance) for _ in range(kills)]
            counts, longest = Counter(doing for doing, _ in stops), max(s for _, s in stops)
            details = f"the slowest exit took {longest:.1f} s, and they came in {dict(counts)}"
        for run in runs:
            if start(run.path.parents[1], timesteps).wait():
                sys.exit(f"{run.path} did not finish.")
        (weights, scores), (true_weights, true_scores) = map(result, runs)
    is_equal = torch.equal(weights, true_weights) and scores == true_scores
    print(f"{kills} of {kills} resumed; {details}.")
    print(f"The weights and evaluations equal the unbroken run's: {is_equal}")
    sys.exit(not is_equal)


if __name__ == "__main__":
    main()
