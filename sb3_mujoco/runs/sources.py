"""The user's files that a run was trained with: hashes in run.json, and copies in sources/."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from sb3_mujoco.config.source_text import as_a_task
from sb3_mujoco.runs.files import checksum
from sb3_mujoco.runs.folder import Run

FOLDER = "sources"
MODELS = (".xml", ".urdf")
#: A mesh or a texture beyond this many bytes has only its hash kept.
_LARGEST_COPIED_ASSET = 256_000


@dataclass(frozen=True)
class Sources:
    #: By their paths below the nearest folder that holds them all.
    hashes: dict[str, str]
    copies: dict[str, bytes]
    paths: dict[str, Path]

    @classmethod
    def of(cls, files: Mapping[Path, bytes]) -> "Sources":
        drives = {file.anchor for file in files}
        root = Path(os.path.commonpath([x.parent for x in files])) if len(drives) == 1 else None
        sources = cls({}, {}, {})
        for file, content in sorted(files.items()):
            name = file.relative_to(root or file.anchor).as_posix()
            sources.hashes[name], sources.paths[name] = checksum(content), file
            if file.suffix.lower() in (".py", *MODELS) or len(content) <= _LARGEST_COPIED_ASSET:
                sources.copies[name] = content
        return sources

    def files_in(self, folder: str) -> dict[str, bytes]:
        return {f"{folder}/{name}": content for name, content in self.copies.items()}

    def edits_since(self, metadata: Mapping[str, Any]) -> list[str]:
        """The files that a run had with other contents, or not at all. They may have moved."""
        before, now = _by_name(metadata.get("sources", {})), _by_name(self.hashes)
        lost = {name for name, _ in before - now}
        return [
            str(path)
            for name, path in self.paths.items()
            if (path.name, self.hashes[name]) not in before
            and (path.name in lost or not metadata.get("lacks_sources"))
        ]

    def deleted_since(self, metadata: Mapping[str, Any]) -> list[str]:
        names = {path.name for path in self.paths.values()}
        return sorted({name for name, _ in _by_name(metadata.get("sources", {}))} - names)


def _by_name(hashes: Mapping[str, str]) -> set[tuple[str, str]]:
    return {(PurePosixPath(name).name, sha) for name, sha in hashes.items()}


def folder_from(timesteps: int) -> str:
    """For the copies of the files with which a run goes on after an edit."""
    return f"{FOLDER}-from-{timesteps}"


def edits(run: Run) -> list[int]:
    """The timesteps at which it went on with other files."""
    ends = (path.name.rpartition("-")[2] for path in run.path.glob(f"{FOLDER}-from-*"))
    return sorted({int(end) for end in ends if end.isdecimal()} - {0})


def task_edits(run: Run) -> list[int]:
    """Those of `edits` that changed the task. Without a record, any of them may have."""
    recorded = run.metadata.get("task_edits")
    return edits(run) if recorded is None else recorded


def last_task_edit(run: Run) -> int:
    """-1 if there was none."""
    return max(task_edits(run), default=-1)


def fingerprint(files: Mapping[Path, bytes]) -> str:
    """Of what they do as parts of a task. Their places and their comments do not count."""
    checksums = sorted(checksum(_meaning(file, text)) for file, text in files.items())
    return checksum("".join(checksums).encode())[:16]


def _meaning(file: Path, text: bytes) -> bytes:
    if file.suffix.lower() in MODELS:
        return b" ".join(re.sub(rb"(?s)<!--.*?-->", b"", text).replace(b">", b"> ").split())
    return as_a_task(text).encode() if file.suffix == ".py" else text


def does_the_same(run: Run, file: Path, content: bytes) -> bool:
    """Whether it has the fingerprint of the run's newest copy."""
    wanted = {sha for name, sha in _by_name(run.metadata["sources"]) if name == file.name}
    copies = (x.read_bytes() for x in run.path.glob(f"{FOLDER}*/**/*") if x.name == file.name)
    known = (fingerprint({file: copy}) for copy in copies if checksum(copy) in wanted)
    return fingerprint({file: content}) in known


def evaluations_of_present_task(run: Run) -> list[dict[str, float]]:
    since = last_task_edit(run)
    return [row for row in run.evaluations if row["timesteps"] > since]
