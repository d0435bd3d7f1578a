"""Compiling a kernel once for each machine, and keeping it on disk."""

import functools
import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path

import numba
from filelock import FileLock
from numba.core import config
from numba.core.ccallback import CFunc
from numba.core.typing.templates import Signature

from sb3_mujoco.algorithms.updates.compiled.engine.cpu import FEATURES
from sb3_mujoco.machine import cache_folder

logger = logging.getLogger(__name__)

#: Kernels allocate nothing and raise nothing.
OPTIONS = {"error_model": "numpy", "_nrt": False}


def compile_cached(function: Callable[..., None], signature: Signature) -> CFunc:
    """Of processes that start at once, one compiles and the others load what it has stored."""
    if (folder := _folder()) is None:
        _announce(folder)
        return numba.cfunc(signature, **OPTIONS)(function)
    folder /= function.__qualname__
    if not any(folder.rglob("*.nbi")):
        _announce(folder.parent)
    with FileLock(f"{folder}.lock"):
        usual, config.CACHE_DIR = vars(config)["CACHE_DIR"], str(folder)
        try:
            return numba.cfunc(signature, cache=True, **OPTIONS)(function)
        finally:
            config.CACHE_DIR = usual


@functools.cache
def _folder() -> Path | None:
    """Numba by itself would miss a change in a file that a kernel only calls into."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    digest = hashlib.sha256(repr((FEATURES, numba.__version__, sources)).encode())
    for source in sources:
        digest.update(source.read_bytes() + str(source.stat().st_mtime).encode())
    root = os.environ.get("NUMBA_CACHE_DIR") or cache_folder()
    folder = Path(root, "kernels", digest.hexdigest()[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "last_used").touch()
    except OSError as error:
        logger.warning(
            "The compiled update cannot be kept in %s (%s), so every start compiles it. "
            "Set NUMBA_CACHE_DIR to a folder that you can write to.",
            root,
            error.strerror,
        )
        return None
    return folder


@functools.cache
def _announce(folder: Path | None) -> None:
    later = f" It is done once for each algorithm, and kept in {folder}." if folder else ""
    logger.info("Compiling the networks for this CPU, which takes about 15 seconds.%s", later)
