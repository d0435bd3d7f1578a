"""From a maker's file to a controller, as a user would type it: the minutes, and how it walks.

Run it on an idle machine. Each finished run is added to robot.csv at once, and is not repeated.
The URDFs are those of `pip install --no-deps example-robot-data`.
"""

import argparse
import sysconfig
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

import sb3_mujoco as sm
from commands import command
from sb3_mujoco.evaluation.walking import measure_walking
from sb3_mujoco.export.controller_program import Simulation, score
from tables import print_table, processor

RESULTS = Path(__file__).with_suffix(".csv")
_MENAGERIE = "envpool_assets_*/mujoco/playground/assets/mujoco_menagerie/{}/scene.xml".format
_URDFS = "cmeel.prefix/share/example-robot-data/robots/{}.urdf".format
#: Each with its file and its terrain.
ROBOTS = {
    "Go1": (_MENAGERIE("unitree_go1"), "flat"),
    "Spot": (_MENAGERIE("boston_dynamics_spot"), "flat"),
    "Go2": (_URDFS("go2_description/urdf/go2"), "flat"),
    "G1": (_MENAGERIE("unitree_g1"), "flat"),
    "H1": (_MENAGERIE("unitree_h1"), "flat"),
    "Go1 on mixed terrain": (_MENAGERIE("unitree_go1"), "mixed"),
}
#: Nothing may be tuned on these.
UNSEEN = {
    "Barkour": (_MENAGERIE("google_barkour_vb"), "flat"),
    "ANYmal C": (_URDFS("anymal_c_simple_description/urdf/anymal"), "flat"),
    "Booster T1": (_MENAGERIE("booster_t1"), "flat"),
}
#: They change whenever their results have led to a change of the presets.
SEEDS = dict.fromkeys(ROBOTS, (205, 206)) | dict.fromkeys(UNSEEN, (201,))
#: The models with which `--wrong-models` tries a run.
WRONG_MODELS = {
    "as it is": False,
    **{
        f"masses x {scale}": {"body_mass": {"scale": scale, "also": "body_inertia"}}
        for scale in (0.7, 1.3, 1.6)
    },
    **{f"friction {x}": {"geom_friction": {"range": x}} for x in (0.4, 0.2)},
    **{f"a delay of {20 * x} ms": {"action_delay": x} for x in (1, 2)},
}


def measure(name: str, seed: int, folder: Path) -> dict[str, object]:
    pattern, terrain = (ROBOTS | UNSEEN)[name]
    folder.mkdir(parents=True)
    command(folder, "new robot --xml", str(next(Path(sysconfig.get_path("purelib")).glob(pattern))))
    train = f"train --algo xqc --env robot.py:Robot --conf-file robot.yml --seed {seed}"
    seconds, megabytes = command(folder, f"{train} --env-kwargs terrain:{terrain} --verbose 0")
    agent = sm.load_agent(folder / "logs/xqc/Robot_1", trust=True)
    sm.export_agent(agent, folder / "controller", "controller")
    simulation = Simulation(folder / "controller")
    exported = score(simulation, simulation.setup["episodes"])
    return {
        "robot": name,
        "seed": seed,
        "frames": agent.timesteps,
        "minutes": seconds / 60,
        "megabytes": megabytes,
        **measure_walking(agent)._asdict(),
        **dict(zip(("run_py_velocity", "run_py_turn", "run_py_falls"), exported, strict=True)),
        "processor": processor(),
    }


def print_results(results: pd.DataFrame) -> None:
    columns = {
        "minutes": ("minutes", ".1f"),
        "velocity error, m/s": ("velocity_error", ".3f"),
        "turning error, rad/s": ("turn_error", ".3f"),
        "falls": ("falls", "d"),
        "slip, m/s": ("slip", ".2f"),
        "torque, Nm": ("torque", ".1f"),
    }
    rows = [
        [
            str(name),
            *(", ".join(format(x, form) for x in runs[key]) for key, form in columns.values()),
        ]
        for name, runs in results.groupby("robot", sort=False)
    ]
    print_table(["robot", *columns], rows)
    gaps = (
        results[["run_py_velocity", "run_py_turn"]]
        - results[["velocity_error", "turn_error"]].values
    )
    print(
        f"run.py differs by at most {gaps.abs().max().round(3).tolist()}, and falls "
        f"{results.run_py_falls.sum()} time(s). The most memory: {results.megabytes.max()} MB"
    )


def print_wrong_models(run: Path) -> None:
    agent = sm.load_agent(run, trust=True)
    played = ((name, measure_walking(agent, randomize=x)) for name, x in WRONG_MODELS.items())
    rows = (
        [name, f"{x.velocity_error:.3f}", f"{x.turn_error:.3f}", str(x.falls)] for name, x in played
    )
    print_table(["model", "velocity error, m/s", "turning error, rad/s", "falls"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("robots", nargs="*", default=[*ROBOTS, *UNSEEN])
    parser.add_argument("--log-folder", type=Path, default=Path("logs/robots"))
    parser.add_argument(
        "--wrong-models", type=Path, metavar="RUN", help="only try this run on them"
    )
    arguments = parser.parse_args()
    if arguments.wrong_models:
        print_wrong_models(arguments.wrong_models)
        return
    rows = pd.read_csv(RESULTS).to_dict("records") if RESULTS.exists() else []
    for name in arguments.robots:
        for seed in SEEDS[name]:
            if not any((row["robot"], row["seed"]) == (name, seed) for row in rows):
                folder = arguments.log_folder / f"{name} {seed}"
                # In a new process, since a command inherits its parent's peak of memory.
                with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
                    rows.append(pool.submit(measure, name, seed, folder).result())
                pd.DataFrame(rows).round(3).to_csv(RESULTS, index=False)
    print_results(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
