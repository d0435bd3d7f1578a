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
        help="start from this MJCF or URDF model, which stays where it is with its meshes",
    )
    parser.add_argument(
        "--base",
        choices=("free", "fixed"),
        help="whether a URDF's base can move (default: if it has legs, wheels or rotors)",
    )


def execute(arguments: argparse.Namespace) -> None:
    from sb3_mujoco.envs.templates import new_task
    from sb3_mujoco.runs.files import write_file

    task = new_task(arguments.name, arguments.xml, arguments.base)
    if taken := [file for file in task.files if file.exists()]:
        raise InputError(f"{taken[0]} exists. Choose another name, or move that file away.")
    for file, content in task.files.items():
        write_file(file, content)
    words = ("--algo", "xqc", "--env", task.env, "--conf-file", str(task.settings))
    for choice in task.choices:
        print(choice)
    written = {file if file.parent == task.settings.parent else file.parent for file in task.files}
    print(f"Wrote {', '.join(map(str, sorted(written)))}. Train it with:")
    print(f"  {command_line('train', *words)}")
