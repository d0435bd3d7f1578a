"""Writing files so that a crash leaves the old version or the new one, and reading them checked."""

import errno
import hashlib
import os
import shutil
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from sb3_mujoco.errors import RunError, StorageError

CHECKSUMS = "SHA256SUMS"  # in the format of `sha256sum --check`
_UNFINISHED = ".unfinished-"
_SECONDS_FOR_READERS = 10
_Result = TypeVar("_Result")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class DamagedError(RunError):
    """A stored file is missing, or is not what was written."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a failure to write `path`, such as a full disk, into a StorageError."""
    try:
        yield
    except OSError as error:
        fix = "Free some space." if error.errno in _NO_ROOM else "Check the path and its rights."
        if sys.platform == "win32" and isinstance(error, PermissionError):
            fix = "Close any program that has it open, and check its rights."
        raise StorageError(
            f"Cannot write {path}: {error.strerror or error}. What was saved before is unharmed. "
            + fix
        ) from error


def patiently(action: Callable[[], _Result]) -> _Result:
    """Windows refuses to rename what a reader or a virus scanner has open, and the reverse."""
    deadline = time.monotonic() + (_SECONDS_FOR_READERS if sys.platform == "win32" else 0)
    while True:
        try:
            return action()
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.02)


def draft_beside(path: Path) -> Path:
    """A name under which `path` can be prepared. No reader looks at such names."""
    return path.with_name(f"{_UNFINISHED}{uuid.uuid4().hex[:12]}{path.suffix}")


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yields a draft path, for a file or a folder, which becomes `path` if the block succeeds."""
    draft = draft_beside(path)
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield draft
            for written in [*draft.rglob("*"), draft] if draft.is_dir() else [draft]:
                sync(written)
            if draft.is_dir():
                remove(path)
            patiently(lambda: draft.replace(path))
            sync(path.parent)
    finally:
        _delete(draft)


def write_file(path: Path, content: bytes) -> None:
    with atomically(path) as draft:
        draft.write_bytes(content)


def write_folder(path: Path, files: Mapping[str, bytes]) -> None:
    """Write `files` and their checksums as one step."""
    with atomically(path) as draft:
        draft.mkdir()
        for name, content in {**files, CHECKSUMS: to_checksums(files)}.items():
            (draft / name).write_bytes(content)


def read_from_folder(path: Path, name: str) -> bytes:
    """One of the files that `write_folder` wrote."""
    return read_checked(path / name, read_checksums(path / CHECKSUMS).get(name, ""))


def to_checksums(files: Mapping[str, bytes]) -> bytes:
    return "".join(f"{checksum(content)}  {name}\n" for name, content in files.items()).encode()


def read_checksums(path: Path) -> dict[str, str]:
    """What `to_checksums` listed, by name."""
    lines = _read(path).decode(errors="replace").splitlines()
    return {name: digest for digest, _, name in (line.partition("  ") for line in lines)}


def read_checked(path: Path, expected_checksum: str) -> bytes:
    content = _read(path)
    if checksum(content) != expected_checksum:
        raise DamagedError(f"{path} is damaged: it does not match its checksum.")
    return content


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise DamagedError(f"{path} is missing.") from None
    except OSError as error:
        raise DamagedError(f"{path} cannot be read: {error.strerror}.") from None


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    if sys.platform == "win32" and path.is_dir():  # It cannot open one, and journals its renames.
        return
    descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:  # Shares such as SMB's cannot sync a folder.
        if not (path.is_dir() and error.errno in (errno.EINVAL, errno.ENOTSUP, errno.EBADF)):
            raise
    finally:
        os.close(descriptor)


def numbered_folders(parent: Path) -> dict[int, Path]:
    """The folders in `parent` whose name is a number, in rising order."""
    return dict(sorted((int(p.name), p) for p in parent.glob("[0-9]*/") if p.name.isdecimal()))


def remove(path: Path) -> None:
    """Delete a file or folder. A crash on the way leaves no half of it under its name."""
    if path.exists():
        _delete(patiently(lambda: path.rename(draft_beside(path))))


def remove_drafts(folder: Path) -> None:
    """Delete what a killed process left unfinished."""
    for draft in list(folder.rglob(f"{_UNFINISHED}*")):
        _delete(draft)


def _delete(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    elif path.exists():
        path.unlink()
