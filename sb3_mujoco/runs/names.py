"""An algorithm or an env in a run: a built-in name, `module:Class` or `/path/file.py:Class`."""

import re
from pathlib import Path, PureWindowsPath


def short_name(full_name: str) -> str:
    """`mine:MySAC` for a class in mine.py, wherever that file lies."""
    source, _, name = full_name.rpartition(":")  # A Windows path may have either kind of slash.
    return f"{PureWindowsPath(source).stem}:{name}" if source.endswith(".py") else full_name


def algorithm_folder(algo: str) -> str:
    return re.sub(r"[^\w.-]", "-", short_name(algo).replace(":", "."))


def is_same_env(stored: str, asked: str) -> bool:
    """Wherever its file lies. The run's sources tell whether that is as it was."""
    return short_name(stored) == short_name(asked)


def is_same_algorithm(stored: str, asked: str) -> bool:
    """A class stays itself when its file moves, or is named as a module in place of a file."""
    files = [Path(algo.rpartition(":")[0]) for algo in (stored, asked)]
    are_two_files = all(f.suffix == ".py" and f.is_file() for f in files) and files[0] != files[1]
    return short_name(stored) == short_name(asked) and not are_two_files
