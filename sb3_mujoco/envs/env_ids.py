"""From the ways people spell a task to its one id."""

import contextlib
import importlib.util
from collections.abc import Callable
from pathlib import Path

import gymnasium

from sb3_mujoco.config.imports import Importer, importable_name
from sb3_mujoco.config.paths import to_path
from sb3_mujoco.envs.sources import listed_ids, resolve_spelling
from sb3_mujoco.errors import ConfigError, suggestion

# RL Zoo imports these unasked, if they are installed. Here that waits for an id that is unknown.
_ENV_PACKAGES = """
    ale_py pybullet_envs_gymnasium highway_env panda_gym minigrid gym_donkeycar rocket_lander_gym
""".split()


def resolve_env_id(spelling: str, importer: Importer) -> str:
    """The id that `spelling` means. A registered Gymnasium id wins over a loose spelling."""
    importer.import_packages()
    spelling = spelling.strip()
    if spelling in gymnasium.registry:
        return spelling
    if env_id := resolve_spelling(spelling):
        return env_id
    if spelling.endswith((".py", ".xml")):
        raise ConfigError(
            f"'{spelling}' is a file, and an env is a class in one, as in robot.py:Robot. "
            "`sb3-mujoco new robot --xml FILE` writes such a class for a model."
        )
    module, colon, name = spelling.rpartition(":")
    if module.endswith(".py"):
        return _class_in_file(to_path(module).resolve(), name, importer)
    if module and callable(getattr(importer.import_module(module), name, None)):
        return spelling  # The class that was named, and not a registered env of a similar name.
    if registered := _find_registered(name):
        return module + colon + registered
    for package in ["rl_zoo3.import_envs"] if "NoVel-" in name else _ENV_PACKAGES:
        if importlib.util.find_spec(package.partition(".")[0]):
            with contextlib.suppress(ImportError):
                importlib.import_module(package)
            if registered := _find_registered(name):
                return module + colon + registered
    hint = suggestion(name, known_ids())
    raise ConfigError(
        f"Unknown env '{spelling}'.{hint} `sb3-mujoco list envs` shows the MuJoCo tasks; "
        "for another package's envs, add --gym-packages PACKAGE."
    )


def _class_in_file(path: Path, name: str, importer: Importer) -> str:
    module = importer.import_file(path, "--env")
    if callable(getattr(module, name, None)):
        return f"{path}:{name}"
    if registered := _find_registered(name):
        return f"{path}:{registered}"
    own = [key for key, value in vars(module).items() if callable(value)]
    raise ConfigError(f"{path} has no class '{name}'.{suggestion(name, own)}")


def known_ids() -> list[str]:
    """The ids that are known without importing a simulator."""
    return list(dict.fromkeys([*gymnasium.registry, *listed_ids()]))


def _find_registered(name: str) -> str | None:
    """The registered id in any letter case; its newest version if `name` has none."""
    if name in gymnasium.registry:
        return name
    matches = [
        spec
        for spec in gymnasium.registry.values()
        if name.lower() in (spec.id.lower(), spec.id.lower().removesuffix(f"-v{spec.version}"))
    ]
    return max(matches, key=lambda spec: spec.version or 0).id if matches else None


def without_module(env_id: str) -> str:
    """`Env-v0` for `module:Env-v0`."""
    return env_id.rpartition(":")[2]


def id_of_factory(factory: Callable[..., object]) -> str:
    """The id under which a run can find an env class or function again."""
    if (env_id := importable_name(factory)) is None:
        raise ConfigError(
            f"A run cannot find {factory!r} again by name. Pass a class or a function from the "
            "top level of a module, and its arguments as env_kwargs."
        )
    return env_id
