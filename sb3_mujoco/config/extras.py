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
}


def has_extra(name: str) -> bool:
    return importlib.util.find_spec(EXTRAS[name]) is not None


def install_command(name: str) -> str:
    return f"pip install '.[{name}]'"


def require_extra(name: str) -> None:
    if not has_extra(name):
        raise InputError(
            f"This needs the extra `{name}`. In the project's folder, run: {install_command(name)}"
        )
