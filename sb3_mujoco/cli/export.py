"""Write an agent as ONNX, a torch program, one file to share, a folder for SB3 or a controller."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from sb3_mujoco.cli.agents import add_agent_selection, load_selected_agent
from sb3_mujoco.cli.parsing import command_line, path
from sb3_mujoco.errors import InputError
from sb3_mujoco.processes import as_command
from sb3_mujoco.runs.names import algorithm_folder

if TYPE_CHECKING:
    from sb3_mujoco.evaluation.agent import Agent

_SUFFIXES = {"onnx": ".onnx", "torch": ".pt2", "agent": ".agent", "sb3": "", "controller": ""}
_FORMATS = {".onnx": "onnx", ".pt2": "torch", ".pt": "torch", ".agent": "agent"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(execute=execute)
    add_agent_selection(parser)
    parser.add_argument(
        "--format",
        choices=list(_SUFFIXES),
        help="the kind of export (default: by the ending of PATH; without -o, onnx)",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=path,
        metavar="PATH",
        help="what to write (default: ALGO-ENV.onnx, .pt2, .agent, or a folder)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace a file at PATH")


def execute(arguments: argparse.Namespace) -> None:
    from sb3_mujoco.export.formats import companion_of, export_agent
    from sb3_mujoco.export.programs import describe_inputs
    from sb3_mujoco.interop.zoo_folder import zoo_words
    from sb3_mujoco.runs.folder import folder_name

    output = arguments.output
    kind = arguments.format or (_FORMATS.get(output.suffix) if output else "onnx")
    if kind is None:
        raise InputError(
            f"'{output}' does not tell the format. Add --format {', '.join(_SUFFIXES)}."
        )
    agent = load_selected_agent(arguments)
    config = agent.config
    output = output or Path(
        f"{algorithm_folder(config.algo)}-{folder_name(config.env)}{_SUFFIXES[kind]}"
    )
    difference = export_agent(agent, output, kind, overwrite=arguments.overwrite)
    print(f"Wrote {output}. Its actions are within {difference:.1g} of the agent's.")
    companion = companion_of(output, kind)
    if kind == "agent":
        print(f"Replay it with:\n  {command_line('enjoy', str(output))}")
        print("Publish it and its model card with:")
        for files in ([str(output), output.name], [str(companion), "README.md"]):
            print(f"  hf upload USER/REPO {as_command(files)}")
    elif companion:
        print(f"It takes: {describe_inputs(agent)}")
        stated = json.loads(companion.read_bytes()).keys() - {"format", "algo", "env"}
        print(f"{companion} has its {', '.join(sorted(stated))}.")
    elif kind == "controller":
        _play_controller(agent, output)
    elif words := zoo_words(config, output):
        print(f"Replay it in RL Zoo with:\n  {as_command(words)}")


def _play_controller(agent: "Agent", folder: Path) -> None:
    from sb3_mujoco.evaluation.walking import measure_walking
    from sb3_mujoco.export.controller_program import Simulation, score

    simulation, own = Simulation(folder), measure_walking(agent)
    episodes = simulation.setup["episodes"]
    rows = {
        "in the task": (own.velocity_error, own.turn_error, own.falls),
        "run.py, on the maker's model": score(simulation, episodes),
    }
    print(f"{f'{len(episodes)} episodes':30}velocity error  turning error  falls")
    for name, (velocity, turn, falls) in rows.items():
        print(f"{name:30}{velocity:10.3f} m/s{turn:9.3f} rad/s{falls:7}")
    print(f"In the task, feet slip at {own.slip:.3f} m/s, and joints give {own.torque:.1f} Nm.")
    print(f"Play it with:\n  {as_command(['python', str(folder / 'run.py'), '--window'])}")
