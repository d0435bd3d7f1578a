"""Optional dependencies, which are imported when they are used."""

import importlib.util

from sb3_mujoco.errors import InputError

#: Each extra of pyproject.toml that a feature needs, and a module that it installs.
EXTRAS = {
    "envpool": "envpool",
    "playground": "mujoco_playground",
    "ray": "ray",
    "postgres": "psycopg",
    "dashboard": "optuna_dashboard",
    "wandb": "wandb",
    "onnx": "onnxscript",
    "hub": "huggingface_hub",
    "minari": "minari",
    "examples": "envpool_assets_mujoco_large",
}


#: From Python 3.13 on, dm_control's dependency labmaze has no wheel. Only its mazes need that.
DM_CONTROL_COMMAND = "python -m pip install --no-deps dm-control==1.0.54"


def has_extra(name: str) -> bool:
    return importlib.util.find_spec(EXTRAS[name]) is not None


def install_command(name: str) -> str:
    return f"pip install '.[{name}]'"


def require_dm_control() -> None:
    if importlib.util.find_spec("dm_control") is None:
        raise InputError(f"The `dmc-` tasks need dm_control. Add it with:\n  {DM_CONTROL_COMMAND}")


def require_extra(name: str) -> None:
    if not has_extra(name):
        raise InputError(
            f"This needs the extra `{name}`. In the project's folder, run: {install_command(name)}"
        )
