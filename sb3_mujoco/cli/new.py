"""Write a small task of your own that trains as it is: NAME.py, NAME.xml and NAME.yml."""

import argparse

from sb3_mujoco.cli.parsing import command_line, path
from sb3_mujoco.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(execute=execute)
    parser.add_argument("name", type=path, metavar="NAME", help="the files' name, such as pogo")
    parser.add_argument(
        "--xml",
        type=path,
        metavar="FILE",
        help="start from this MuJoCo model, which stays where it is with its includes and meshes",
    )


def execute(arguments: argparse.Namespace) -> None:
    from sb3_mujoco.envs.templates import new_task
    from sb3_mujoco.runs.files import write_file

    task = new_task(arguments.name, arguments.xml)
    if taken := [file for file in task.files if file.exists()]:
        raise InputError(f"{taken[0]} exists. Choose another name, or move that file away.")
    for file, text in task.files.items():
        write_file(file, text.encode())
    words = ("--algo", "xqc", "--env", task.env, "--conf-file", str(task.settings))
    print(f"Wrote {', '.join(map(str, sorted(task.files)))}. Train it with:")
    print(f"  {command_line('train', *words)}")
