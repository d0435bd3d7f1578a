"""Writing an agent in one of the formats, as one step that leaves nothing half done."""

import logging
from os import PathLike
from pathlib import Path

from sb3_mujoco.config.extras import require_extra
from sb3_mujoco.errors import InputError
from sb3_mujoco.evaluation.agent import Agent
from sb3_mujoco.export.controller import write_controller
from sb3_mujoco.export.description import describe, outside_export
from sb3_mujoco.export.programs import write_onnx, write_torch
from sb3_mujoco.export.shareable import write_agent_file
from sb3_mujoco.interop.zoo_folder import write_sb3_folder
from sb3_mujoco.random_streams import preserved_random_state
from sb3_mujoco.runs.files import atomically, write_file

logger = logging.getLogger(__name__)

_PROGRAMS = {"onnx": write_onnx, "torch": write_torch}
_FORMATS = (*_PROGRAMS, "agent", "sb3", "controller")
_FOLDERS = ("sb3", "controller")


def export_agent(
    agent: Agent,
    path: str | PathLike[str],
    format: str,  # noqa: A002
    *,
    overwrite: bool = False,
) -> float:
    """Write `agent` to `path`, read it back, and return how far its actions are from `predict`'s.

    :param format: `onnx` or `torch` for one file from raw observations to deterministic actions,
        with its description in `<path>.json`. `agent` for a file that `load_agent` opens, with its
        model card in `<path>.md`. `sb3` for a folder that stock SB3 and RL Zoo open.
        `controller` for a folder with which a legged robot walks without this package.
    :param overwrite: replace a file at `path`. A folder that holds anything is never replaced.
    """
    path = Path(path)
    if format not in _FORMATS:
        raise InputError(f"Unknown format '{format}'. The choices are {', '.join(_FORMATS)}.")
    if format in ("onnx", "controller"):
        require_extra("onnx")
    if agent.model.device.type != "cpu":
        raise InputError("An export is made on the CPU. Load the agent with --device cpu.")
    if format == "sb3" and not agent._is_whole:
        raise InputError(
            "Of an agent file, or an agent of SB3 or RL Zoo, only what acting needs is loaded. "
            "Use --format onnx, torch or agent."
        )
    _refuse_existing(path, is_folder=format in _FOLDERS, overwrite=overwrite)
    if companion := companion_of(path, format):
        _refuse_existing(companion, is_folder=False, overwrite=overwrite)
    with preserved_random_state(), atomically(path.absolute()) as draft:
        if companion is None:
            return (write_sb3_folder if format == "sb3" else write_controller)(agent, draft)
        if format == "agent":
            difference, text = write_agent_file(agent, draft, path.name)
        else:
            difference, text = _PROGRAMS[format](agent, draft), describe(agent)
        write_file(companion.absolute(), text.encode())
    if format in _PROGRAMS and (outside := outside_export(agent)):
        logger.info("The env must still apply the run's %s.", " and ".join(outside))
    return difference


def companion_of(path: Path, format: str) -> Path | None:  # noqa: A002
    """The text file that is written beside an export."""
    if format in _FOLDERS:
        return None
    return path.with_name(path.name + (".md" if format == "agent" else ".json"))


def _refuse_existing(path: Path, *, is_folder: bool, overwrite: bool) -> None:
    if is_folder and path.exists() and (path.is_file() or any(path.iterdir())):
        raise InputError(f"{path} exists and is not an empty folder. Choose another name with -o.")
    if not is_folder and path.is_dir():
        raise InputError(f"{path} is a folder. Name a file with -o.")
    if not is_folder and path.exists() and not overwrite:
        raise InputError(f"{path} exists. Choose another name with -o, or add --overwrite.")
