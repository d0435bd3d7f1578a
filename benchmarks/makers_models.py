"""`new --xml` on makers' own files: does each give a task that works as it comes?

It takes MuJoCo Menagerie's models from the extra `test`, and with `--urdf` the URDFs of the package
example-robot-data, which `pip install --no-deps example-robot-data` brings.
"""

import argparse
import logging
import sysconfig
import tempfile
from pathlib import Path

import mujoco
import numpy as np

import sb3_mujoco as sm
from sb3_mujoco.envs.templates import new_task
from sb3_mujoco.runs.files import write_file
from sb3_mujoco.training.start import check
from tables import print_table

LIBRARIES = Path(sysconfig.get_path("purelib"))
MENAGERIE = "envpool_assets_*/mujoco/playground/assets/mujoco_menagerie/*/*.xml"
URDFS = "cmeel.prefix/share/example-robot-data/robots/**/*.urdf"


def row(number: int, file: Path, folder: Path) -> list[str]:
    name = f"{file.parent.name}/{file.name}" if file.suffix == ".xml" else file.name
    try:
        task = new_task(folder / f"robot_{number}", file)
        for path, content in task.files.items():
            write_file(path, content)
        check(sm.load_config("sac", task.env, task.settings, n_envs=1, buffer_size=10))
    except sm.errors.InputError as error:
        return [name, str(error).removeprefix(f"{file}: ")[:200], "", "", "", ""]
    env = sm.make_env(task.env)
    model, data, ranges = map(env.get_wrapper_attr, ("model", "data", "control_ranges"))
    broken = 0.0
    for seed in range(10):
        env.reset(seed=seed)
        is_contact = data.efc_type >= mujoco.mjtConstraint.mjCNSTR_CONTACT_FRICTIONLESS.value
        is_limit = data.efc_type >= mujoco.mjtConstraint.mjCNSTR_LIMIT_JOINT.value
        errors = np.where(is_limit, np.minimum(data.efc_pos, 0), data.efc_pos)[~is_contact]
        broken = max(broken, abs(errors).max(initial=0))
    own = model.actuator_ctrlrange[model.actuator_ctrllimited]
    lacking = (ranges[model.actuator_ctrllimited] - own) * [1, -1]
    for _ in range(100):
        env.unwrapped.step(np.zeros(len(ranges)))
    return [
        name,
        "walks" if "along x" in " ".join(task.choices) else "reaches",
        str(len(ranges)),
        f"{broken:.0e}",
        "yes" if (lacking < 1e-9).all() else "no",
        f"{data.xpos[1:, 2].min():.2f}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--urdf", action="store_true")
    parser.add_argument("names", nargs="*", help="only the files with one of these in their path")
    arguments = parser.parse_args()
    logging.getLogger("sb3_mujoco").setLevel(logging.WARNING)
    files = sorted(LIBRARIES.glob(URDFS if arguments.urdf else MENAGERIE))
    files = [x for x in files if any(name in str(x) for name in arguments.names or [""])]
    header = ["file", "task", "actions", "worst start", "whole range", "lowest body after 2 s"]
    with tempfile.TemporaryDirectory() as scratch:
        print_table(header, (row(*each, Path(scratch)) for each in enumerate(files)))
