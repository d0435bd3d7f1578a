"""Our speed beside that of stock SB3, SBX, RLtools, EnvPool and Shimmy. Run it on an idle machine.

Figures are medians of several rounds, with the lowest and the highest. It needs `make bench-setup`.
"""

import argparse
import itertools
import statistics
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import torch

import workloads
from race import FromCheckout, Result, Workload, race
from sb3_mujoco.algorithms.nn.precision import has_native_bf16
from sb3_mujoco.machine import usable_cores
from tables import hardware, print_table, ratio, spread
from variants import VARIANTS
from workloads import Setup

Race = Callable[[Mapping[Any, Workload]], dict[Any, Result]]
THREADS = sorted({1, min(usable_cores(), 2), min(usable_cores(), 4)})
PRECISIONS = ["fp32", "bf16"] if has_native_bf16(torch.device("cpu")) else ["fp32"]
TASKS = ("dmc-cheetah-run", "dmc-walker-walk", "HalfCheetah-v5")


def fastest(results: dict[Any, Result], name: str) -> list[float]:
    """The rates of `name` at its best number of threads."""
    return max((r.rates for key, r in results.items() if key[0] == name), key=statistics.median)


def algorithms(run: Race, *setups: Setup) -> None:
    """SB3 and SBX step their envs one by one. We do what `vec_env: auto` does."""

    def rows(setup: Setup, env_id: str) -> Iterator[list[str]]:
        train = partial(partial, workloads.training, setup, env_id)
        precisions = PRECISIONS if setup.algo != "PPO" else ["fp32"]
        entries: dict[Any, Workload] = {("sbx", 0): train("sbx", 1)}
        for threads in THREADS:
            entries["sb3", threads] = train("sb3", threads)
            for precision in precisions:
                entries[precision, threads] = train("ours", threads, "auto", precision=precision)
        results = run(entries)
        sb3, sbx = fastest(results, "sb3"), fastest(results, "sbx")
        for precision in precisions:
            ours = fastest(results, precision)
            yield [
                f"{setup}, {precision}",
                env_id,
                *map(spread, (ours, sb3, sbx)),
                ratio(ours, sb3),
                ratio(ours, sbx),
                ratio(results[precision, 1].rates, sb3),
            ]

    header = ["timesteps/s", "task", "ours", "SB3", "SBX", "to SB3", "to SBX"]
    header += ["to SB3, on one thread"]
    pairs = itertools.product(setups, TASKS)
    print_table(header, itertools.chain.from_iterable(itertools.starmap(rows, pairs)))


def rltools(run: Race) -> None:
    """SAC on one thread. RLtools needs a C++ compiler and a BLAS, such as libopenblas-dev."""

    def row(width: int, env_id: str) -> list[str]:
        train = partial(partial, workloads.training, Setup("SAC", width), env_id, "ours", 1, "auto")
        entries = {"rltools": partial(workloads.rltools_sac, width, env_id)}
        theirs, *ours = (
            x.rates for x in run(entries | {p: train(precision=p) for p in PRECISIONS}).values()
        )
        return [
            f"SAC {width}",
            env_id,
            spread(theirs),
            *(f"{spread(x)}, {ratio(x, theirs)}" for x in ours),
        ]

    header = ["timesteps/s", "task", "RLtools", *(f"ours, {p}" for p in PRECISIONS)]
    print_table(header, itertools.starmap(row, itertools.product((64, 256), TASKS)))


def variants(run: Race) -> None:
    """The share of plain SAC's speed, and in brackets that for each product of matrices."""

    def column(setup: Setup, env_id: str) -> list[str]:
        train = partial(partial, workloads.training, setup, env_id, "ours", 1, "auto")
        results = run({name: train(variant=name) for name in ("", *VARIANTS)})
        speeds = {name: statistics.median(result.rates) for name, result in results.items()}
        work = {
            name: speed * workloads.flops(setup, env_id, name) for name, speed in speeds.items()
        }
        return [f"{speeds[x] / speeds['']:.0%} ({work[x] / work['']:.0%})" for x in VARIANTS]

    cases = list(itertools.product((Setup("SAC", 64), Setup("SAC", 256)), TASKS))
    header = ["to plain SAC", *(f"{setup.width}, {env_id}" for setup, env_id in cases)]
    print_table(header, zip(VARIANTS, *itertools.starmap(column, cases), strict=True))


def cores(run: Race) -> None:
    def row(algo: str, env_id: str) -> list[str]:
        one, two = (
            x.rates
            for x in run({n: partial(workloads.preset, algo, env_id, n) for n in (1, 2)}).values()
        )
        return [algo, env_id, spread(one), spread(two), ratio(two, one)]

    cases = [("xqc", "dmc-humanoid-walk"), ("xqc", "dmc-cheetah-run"), ("sac", "dmc-cheetah-run")]
    print_table(
        ["preset", "task", "timesteps/s, 1 core", "2 cores", "ratio"], itertools.starmap(row, cases)
    )


def against(run: Race, folder: str) -> None:
    def row(setup: Setup, precision: str, env_id: str) -> list[str]:
        train = partial(
            partial, workloads.training, setup, env_id, "ours", vec_env="auto", precision=precision
        )
        entries: dict[Any, Workload] = {("now", n): train(n) for n in THREADS}
        entries.update((("then", n), FromCheckout(folder, train(n))) for n in THREADS)
        results = run(entries)
        now, then = fastest(results, "now"), fastest(results, "then")
        alone = ratio(results["now", 1].rates, results["then", 1].rates)
        return [f"{setup}, {precision}", env_id, spread(now), spread(then), ratio(now, then), alone]

    setups = [
        (x, p)
        for x in (Setup("SAC", 64), *(Setup(a, 256) for a in ("SAC", "TD3", "TQC")))
        for p in PRECISIONS
    ]
    rows = (row(*x, env_id) for x in (*setups, (Setup("PPO", 64), "fp32")) for env_id in TASKS)
    print_table(["timesteps/s", "task", "now", "then", "ratio", "on one thread"], rows)


def gpu(run: Race) -> None:
    def row(setup: Setup) -> list[str]:
        train = partial(partial, workloads.training, setup, "HalfCheetah-v5")
        entries = {
            "graph": train("ours", 1, device="cuda"),
            "eager": train("ours", 1, device="cuda", update_kind="eager"),
            "sb3": train("sb3", 1, device="cuda"),
            "cpu": train("ours", 2),
        }
        graph, *others = (result.rates for result in run(entries).values())
        return [str(setup), *map(spread, (graph, *others)), ratio(graph, others[1])]

    setups = [Setup("SAC", width) for width in (64, 128, 256, 1024)]
    setups += [Setup("TD3", 256), Setup("TQC", 256), Setup("PPO", 64), Setup("PPO", 256)]
    header = ["timesteps/s", "`cuda_graph`", "`eager`", "SB3", "ours on the CPU", "to SB3"]
    print_table(header, map(row, setups))


def _stacks(run: Race, env_id: str, n_envs: int, *back_ends: str) -> list[Result]:
    return list(run({b: partial(workloads.stack, env_id, n_envs, b) for b in back_ends}).values())


def batch(run: Race) -> None:
    cores = usable_cores()
    entries = [("batch", 1), ("dummy", 1), ("batch", cores), ("envpool", cores)]

    def row(env_id: str) -> list[str]:
        stacks = [partial(workloads.stack, env_id, 8, *entry) for entry in entries]
        one, dummy, many, pool = (r.rates for r in run(dict(enumerate(stacks))).values())
        return [
            env_id,
            *(spread(one), spread(dummy), ratio(one, dummy)),
            *(spread(many), spread(pool), ratio(many, pool)),
        ]

    header = [
        "frames/s, 8 envs",
        *("batch, 1 core", "dummy", "to dummy"),
        *(f"batch, {cores} cores", f"EnvPool, {cores} cores", "to EnvPool"),
    ]
    tasks = ("dmc-cheetah-run", "dmc-walker-walk", "dmc-humanoid-run", "HalfCheetah-v5", "Ant-v5")
    print_table(header, map(row, tasks))


def shmem(run: Race) -> None:
    def row(env_id: str) -> list[str]:
        ours, dummy, subproc = (
            r.rates for r in _stacks(run, env_id, 8, "shmem", "dummy", "sb3-subproc")
        )
        return [
            env_id,
            *map(spread, (ours, dummy, subproc)),
            ratio(ours, dummy),
            ratio(ours, subproc),
        ]

    header = [
        "frames/s, 8 envs",
        "ShmemVecEnv",
        "DummyVecEnv",
        "SubprocVecEnv",
        "to Dummy",
        "to Subproc",
    ]
    print_table(header, map(row, ("dmc-walker-walk", "dmc-humanoid-run")))


def envpool(run: Race) -> None:
    def row(env_id: str) -> list[str]:
        ours, bare = (
            result.rates for result in _stacks(run, env_id, 64, "envpool", "bare-envpool")
        )
        return [env_id, spread(ours), spread(bare), ratio(ours, bare)]

    print_table(
        ["frames/s, 64 envs", "our VecEnv", "bare EnvPool", "ratio"],
        map(row, ("dmc-cheetah-run", "dmc-walker-walk")),
    )


def scaling(run: Race) -> None:
    back_ends = ("dummy", "batch", "shmem", "envpool")

    def row(n_envs: int) -> list[str]:
        results = _stacks(run, "dmc-walker-walk", n_envs, *back_ends)
        return [f"{n_envs} envs", *(f"{spread(r.rates)}, {r.megabytes:,.0f} MB" for r in results)]

    print_table(["frames/s and memory, walker", *back_ends], map(row, (8, 80)))


def adapters(run: Race) -> None:
    fast = {"pixels": {"quality": "fast"}}
    entries: dict[str, tuple[str, dict[str, Any]]] = {
        "states": ("ours", {}),
        "Shimmy's states": ("shimmy", {}),
        "fast pixels": ("ours", fast),
        "Shimmy's pixels": ("shimmy", {"pixels": True}),
        "with a video": ("ours", {**fast, "distractors": "video_hard"}),
        "with video_easy": ("ours", {**fast, "distractors": "video_easy"}),
    }

    def row(env_id: str) -> list[str]:
        results = run(
            {
                name: partial(workloads.single, env_id, lib, **o)
                for name, (lib, o) in entries.items()
            }
        )
        states, their_states, pixels, their_pixels, *videos = (r.rates for r in results.values())
        slower = min(videos, key=statistics.median)
        return [
            env_id,
            spread(states),
            ratio(states, their_states),
            spread(pixels),
            ratio(pixels, their_pixels),
            ratio(slower, pixels),
        ]

    header = [
        "frames/s, one env",
        "states",
        "to Shimmy",
        "fast 84x84 pixels",
        "to Shimmy",
        "kept with a video",
    ]
    print_table(header, map(row, ("dmc-cheetah-run", "dmc-walker-walk")))


SECTIONS: dict[str, Callable[[Race], None]] = {
    "sac": lambda run: algorithms(run, Setup("SAC", 64), Setup("SAC", 256)),
    "td3-tqc": lambda run: algorithms(run, Setup("TD3", 256), Setup("TQC", 256)),
    "crossq-dqn": lambda run: algorithms(run, Setup("CrossQ", 256), Setup("DQN", 64)),
    **{section.__name__: section for section in (rltools, variants, cores)},
    "ppo": lambda run: algorithms(run, Setup("PPO", 64)),
    **({"gpu": gpu} if torch.cuda.device_count() else {}),
    **{section.__name__: section for section in (batch, shmem, envpool, scaling, adapters)},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=[*SECTIONS], help=", ".join(SECTIONS))
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=0.7, help="of each turn")
    parser.add_argument("--against", metavar="FOLDER", help="compare with that checkout instead")
    arguments = parser.parse_args()
    print(hardware())
    timed = partial(race, rounds=arguments.rounds, seconds=arguments.seconds)
    if arguments.against:
        against(timed, arguments.against)
    for section in () if arguments.against else arguments.sections:
        SECTIONS[section](timed)
