"""An agent in one file: a zip of JSON, text and NumPy arrays, with no pickle in it.

docs/export.md describes its members. The bundled agents are such files too.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sb3_mujoco.errors import RunError
from sb3_mujoco.runs.migrations import AGENT_FORMAT
from sb3_mujoco.runs.migrations.documents import upgraded_agent

SUFFIX = ".agent"
#: Of the file, and of all that it unpacks to.
LARGEST_BYTES = 500_000_000
_LARGEST_SUMMARY = 1_000_000
_SUMMARY, _CARD = "agent.json", "README.md"
_WEIGHTS, _NORMALIZATION, _ATTRIBUTES = "weights.npz", "normalization.npz", "attributes.npz"
_REQUIRED = {
    "algo": str,
    "env": str,
    "seed": int,
    "timesteps": int,
    "eval_episodes": int,
    "mean_return": int | float,
    "hyperparameters": dict,
    "gym_packages": list,
    "sources": dict,
}
#: What a zip file, a JSON text or an array can raise when it is damaged.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError)


@dataclass(frozen=True)
class AgentFile:
    #: The contents of agent.json.
    summary: dict[str, Any]
    weights: Mapping[str, np.ndarray]
    normalization: bytes | None
    #: What the algorithm declares in `resume_attributes`, and the statistics of wrappers.
    attributes: bytes | None

    def to_bytes(self, card: str) -> bytes:
        np.savez(weights := io.BytesIO(), allow_pickle=False, **self.weights)
        summary = json.dumps({"format": AGENT_FORMAT, **self.summary}, indent=2) + "\n"
        members = {
            _SUMMARY: summary.encode(),
            _CARD: card.encode(),
            _WEIGHTS: weights.getvalue(),
            _NORMALIZATION: self.normalization,
            _ATTRIBUTES: self.attributes,
        }
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            for name, member in members.items():
                if member is not None:  # A ZipInfo has no date, so equal agents give equal files.
                    archive.writestr(zipfile.ZipInfo(name), member, zipfile.ZIP_DEFLATED)
        return content.getvalue()


def is_agent_file(path: Path) -> bool:
    """By its ending or, if it was given another name, by its members."""
    if path.suffix.lower() == SUFFIX:
        return not path.is_dir()
    try:
        with zipfile.ZipFile(path) as archive:
            return _SUMMARY in archive.namelist()
    except (OSError, *_DAMAGE):
        return False


def read_agent_file(path: Path) -> AgentFile:
    """Nothing is unpacked to the disk, and nothing to memory before its size is known."""
    try:
        refuse_oversized(path, path.stat().st_size)
        with zipfile.ZipFile(path) as archive:
            _check_members(path, archive)
            summary = _checked_summary(path, json.loads(archive.read(_SUMMARY)))
            arrays = {x: archive.read(x) for x in archive.namelist() if x.endswith(".npz")}
        refuse_oversized(path, sum(map(_size_of_arrays, arrays.values())))
        with np.load(io.BytesIO(arrays[_WEIGHTS]), allow_pickle=False) as weights:
            rest = (arrays.get(name) for name in (_NORMALIZATION, _ATTRIBUTES))
            return AgentFile(summary, dict(weights), *rest)
    except RunError:
        raise
    except OSError as error:
        raise RunError(f"Cannot read {path}: {error.strerror or error}.") from None
    except _DAMAGE as error:
        reason = " ".join(str(error).split())[:200]
        raise RunError(
            f"{path} is damaged, or no agent file ({reason}). Copy or export it again."
        ) from None


def refuse_oversized(name: object, size: int) -> None:
    if size > LARGEST_BYTES:
        raise RunError(
            f"{name} holds {size / 1e6:,.0f} MB, and an agent file may hold "
            f"{LARGEST_BYTES / 1e6:,.0f} MB. Share such an agent as its run's folder."
        )


def _check_members(path: Path, archive: zipfile.ZipFile) -> None:
    names = archive.namelist()
    known = (_SUMMARY, _CARD, _WEIGHTS, _NORMALIZATION, _ATTRIBUTES)
    if archive.getinfo(_SUMMARY).file_size > _LARGEST_SUMMARY:
        raise ValueError(f"{_SUMMARY} is over {_LARGEST_SUMMARY:,} bytes long")
    if strange := [name for name in names if name not in known or names.count(name) > 1][:1]:
        _checked_summary(path, json.loads(archive.read(_SUMMARY)))  # A newer format may have it.
        raise RunError(f"{path} is refused: it holds {strange[0]!r}, which no agent file does.")
    refuse_oversized(path, sum(member.file_size for member in archive.infolist()))


def _size_of_arrays(content: bytes) -> int:
    """As the headers in an npz file claim, which is what NumPy would allocate."""
    total = 0
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                if np.lib.format.read_magic(member) != (1, 0):
                    raise ValueError(f"{name} is not a plain array")
                shape, _, dtype = np.lib.format.read_array_header_1_0(member)
            total += abs(int(np.prod(shape, dtype=object))) * dtype.itemsize
    return total


def _checked_summary(path: Path, summary: Any) -> dict[str, Any]:
    version = summary.get("format") if isinstance(summary, dict) else None
    if not isinstance(version, int):
        raise ValueError(f"{_SUMMARY} names no format")
    if version > AGENT_FORMAT:
        raise RunError(
            f"{path} has the newer format {version}, and this sb3_mujoco reads up to "
            f"{AGENT_FORMAT}. Upgrade sb3_mujoco."
        )
    if wrong := [key for key, kind in _REQUIRED.items() if not isinstance(summary.get(key), kind)]:
        raise ValueError(f"{_SUMMARY} lacks {', '.join(wrong)}")
    return upgraded_agent(summary)
