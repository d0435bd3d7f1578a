"""Finding the files of an agent that RL Zoo or stock SB3 saved. Nothing here opens them.

Zoo's run folder has `<env>.zip`, `best_model.zip` and `rl_model_<n>_steps.zip`, and in `<env>/`
it has args.yml, config.yml and vecnormalize.pkl. A copy from a model hub has all in one folder.
"""

import re
from pathlib import Path
from typing import NamedTuple

from sb3_mujoco.errors import RunError
from sb3_mujoco.runs.agent_file import is_agent_file

_BEST = "best_model.zip"
_CHECKPOINT = re.compile(r"(.*)_(\d+)_steps\.zip")
_STATISTICS = ("vecnormalize.pkl", "vec_normalize.pkl")


class ForeignFiles(NamedTuple):
    model: Path
    statistics: Path | None
    #: The folder with Zoo's args.yml and config.yml.
    settings: Path | None

    @property
    def may_have_other_statistics(self) -> bool:
        """Zoo keeps one file of statistics, whichever model was saved last."""
        is_earlier = self.model.name == _BEST or bool(_CHECKPOINT.fullmatch(self.model.name))
        return is_earlier and self.statistics is not None and self.statistics.name in _STATISTICS


def is_foreign(path: Path) -> bool:
    if path.is_dir():
        is_ours = any((path / name).exists() for name in ("run.json", "checkpoint.json"))
        return not is_ours and bool([*path.glob("*.zip"), *path.glob("*/args.yml")])
    is_ours = is_agent_file(path) or path.with_name("checkpoint.json").exists()
    return _as_zip(path).is_file() and not is_ours


def find_foreign_files(path: Path, which: str | int, env_name: str | None) -> ForeignFiles:
    """`which` is `last`, `best`, `last_periodic` or a timestep. `env_name` is as in file names."""
    folder = path if path.is_dir() else path.parent
    is_zoos = path.is_dir() or path.name == _BEST or path.name.startswith("rl_model_")
    names = {env_name, path.name.removesuffix(".zip")}
    settings = _settings_folder(folder, names, takes_any=is_zoos)
    if path.is_dir() or which != "last":
        model = _choose_model(folder, which, settings.name if settings else env_name)
    else:
        model = _as_zip(path)
    own = _CHECKPOINT.sub(r"\1_vecnormalize_\2_steps.pkl", model.name)  # SB3's CheckpointCallback
    candidates = [folder / own] if own != model.name else []
    candidates += [place / name for place in (settings or folder, folder) for name in _STATISTICS]
    return ForeignFiles(model, next(filter(Path.is_file, candidates), None), settings)


def _as_zip(path: Path) -> Path:
    """SB3 saves `model` as model.zip."""
    return path if path.suffix == ".zip" or not path.name else path.with_name(f"{path.name}.zip")


def _settings_folder(folder: Path, names: set[str | None], *, takes_any: bool) -> Path | None:
    """A subfolder that is named otherwise than a bare model may be another agent's."""
    if (folder / "args.yml").is_file():
        return folder
    found = {file.parent for name in ("args", "config") for file in folder.glob(f"*/{name}.yml")}
    found = {each for each in found if not (each / "run.json").exists()}
    named = [each for each in found if each.name in names]
    if not named and takes_any and len(found) > 1:
        raise RunError(f"{folder} holds the settings of several envs. Name one with --env.")
    return next(iter(named or (found if takes_any else ())), None)


def _choose_model(folder: Path, which: str | int, env_name: str | None) -> Path:
    zips = sorted(folder.glob("*.zip"))
    periodic = {int(m[2]): file for file in zips if (m := _CHECKPOINT.fullmatch(file.name))}
    finals = [file for file in zips if file.name != _BEST and file not in periodic.values()]
    if len(finals) > 1:
        finals = [file for file in finals if file.stem == env_name]
    choices = {
        "last": next(iter(finals), None),
        "best": folder / _BEST if folder / _BEST in zips else None,
        "last_periodic": periodic[max(periodic)] if periodic else None,
        **{str(timesteps): file for timesteps, file in periodic.items()},
    }
    if (model := choices.get(str(which))) is None:
        names = ", ".join(file.name for file in zips) or "no zip file"
        raise RunError(f"{folder} has no model {which!r}. It has {names}. Name the file to use.")
    return model
