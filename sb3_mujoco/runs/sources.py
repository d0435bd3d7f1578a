"""The user's files that a run was trained with: hashes in run.json, and copies in sources/."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from sb3_mujoco.errors import ConfigError
from sb3_mujoco.runs.files import checksum

FOLDER = "sources"
_TEXT = (".py", ".xml", ".urdf")
#: A mesh or a texture beyond this many bytes has only its hash kept.
_LARGEST_COPIED_ASSET = 256_000


@dataclass(frozen=True)
class Sources:
    #: By their paths below the nearest folder that holds them all.
    hashes: dict[str, str]
    copies: dict[str, bytes]
    paths: dict[str, Path]

    @classmethod
    def read(cls, files: Iterable[Path]) -> "Sources":
        files = sorted(set(files))
        drives = {file.anchor for file in files}
        root = Path(os.path.commonpath([x.parent for x in files])) if len(drives) == 1 else None
        sources = cls({}, {}, {})
        for file in files:
            name = file.relative_to(root or file.anchor).as_posix()
            try:
                content = file.read_bytes()
            except OSError as error:
                raise ConfigError(f"Cannot read {file}: {error.strerror}.") from None
            sources.hashes[name], sources.paths[name] = checksum(content), file
            if file.suffix.lower() in _TEXT or len(content) <= _LARGEST_COPIED_ASSET:
                sources.copies[name] = content
        return sources

    def files_in(self, folder: str) -> dict[str, bytes]:
        return {f"{folder}/{name}": content for name, content in self.copies.items()}

    def edits_since(self, metadata: Mapping[str, Any]) -> list[str]:
        """The files that a run had with other contents, or not at all. They may have moved.

        Runs of release 0.3.0 and earlier have no record, and so no changes.
        """
        if "sources" not in metadata:
            return []
        before = {(PurePosixPath(name).name, sha) for name, sha in metadata["sources"].items()}
        return [
            str(x) for name, x in self.paths.items() if (x.name, self.hashes[name]) not in before
        ]
