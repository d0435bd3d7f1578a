"""Agent files, which may lie on the Hugging Face Hub: `hf://user/repo[@revision]/file`."""

import re
from pathlib import Path

from sb3_mujoco.config.extras import require_extra
from sb3_mujoco.errors import RunError
from sb3_mujoco.runs.agent_file import is_agent_file, refuse_oversized

# As a Path, an address has lost one of its two slashes.
_ADDRESS = re.compile(r"hf:/(?P<repo>[^/@]+/[^/@]+)(@(?P<revision>[^/]+))?/(?P<file>.+)")


def find_agent_file(path: Path) -> Path | None:
    """Where it lies on this machine, if `path` names an agent file."""
    if _is_on_hub(path):
        return _download(path)
    return path if is_agent_file(path) else None


def _is_on_hub(path: Path) -> bool:
    return path.as_posix().startswith("hf:/")


def as_typed(path: Path) -> str:
    return path.as_posix().replace("hf:/", "hf://", 1) if _is_on_hub(path) else str(path)


def _download(path: Path) -> Path:
    """The file in huggingface_hub's cache. HF_ENDPOINT, HF_TOKEN and HF_HUB_OFFLINE apply."""
    match, address = _ADDRESS.fullmatch(path.as_posix()), as_typed(path)
    if match is None or ".." in re.split(r"[/\\@]", path.as_posix()):
        raise RunError(f"'{address}' is not of the form hf://user/repo/file.")
    require_extra("hub")
    import huggingface_hub as hub
    from huggingface_hub.constants import HF_HUB_OFFLINE

    place = {"repo_id": match["repo"], "filename": match["file"], "revision": match["revision"]}
    try:
        if not HF_HUB_OFFLINE:
            about = hub.get_hf_file_metadata(hub.hf_hub_url(**place))
            refuse_oversized(address, about.size or 0)
        return Path(hub.hf_hub_download(**place))
    except RunError:
        raise
    except Exception as error:  # The library and its HTTP client share no class of errors.
        reason = " ".join(str(error).split())[:300].rstrip(".")
        raise RunError(
            f"Cannot download {address}: {reason}. Check the name, and `hf auth login` for a "
            "private repository. HF_HUB_OFFLINE=1 uses an earlier download."
        ) from error
