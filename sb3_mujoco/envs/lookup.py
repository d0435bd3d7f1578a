"""From an env id to the bare task, whose step is one frame."""

import sys
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from sb3_mujoco.config.conventions import Conventions
from sb3_mujoco.config.env_options import EnvOptions
from sb3_mujoco.config.imports import Importer, up_to_date
from sb3_mujoco.config.randomize import Randomization
from sb3_mujoco.config.user_modules import code_held
from sb3_mujoco.config.values import to_mutable
from sb3_mujoco.envs.env_ids import resolve_env_id, without_module
from sb3_mujoco.envs.episode_lengths import refuse_two_lengths
from sb3_mujoco.envs.families import FAMILIES, TaskSettings, family_of, listed_ids
from sb3_mujoco.envs.families.own_tasks import ENTRY_POINT
from sb3_mujoco.envs.protocols import find_scene
from sb3_mujoco.envs.rendering.opengl import select_opengl
from sb3_mujoco.errors import ConfigError

#: An id, or the class of an env or of a `Task`, or a function that returns an env.
EnvSource = str | Callable[..., object]
_OUTER_CONVENTIONS: ContextVar[Conventions | None] = ContextVar("conventions", default=None)


def find_spec(env: EnvSource, importer: Importer) -> EnvSpec:
    select_opengl()  # A package that registers envs may import mujoco.
    if callable(env):
        return _spec_of(up_to_date(env))
    if not isinstance(env, str):
        raise ConfigError(f"Expected an env's id, its class or a function that makes it: {env!r}.")
    env_id = resolve_env_id(env, importer)
    if spec := _spec_in_a_family(env_id):
        return spec
    if without_module(env_id) in gymnasium.registry:
        return gymnasium.spec(without_module(env_id))
    source, _, name = env_id.rpartition(":")
    if source.endswith(".py"):
        return _spec_of(getattr(importer.import_file(Path(source)), name))
    return _spec_of(importer.import_function(env_id.replace(":", ".")))


def known_spec(env_id: str) -> EnvSpec | None:
    """The spec for an id that a run has stored, if it can be had without importing anything."""
    if spec := gymnasium.registry.get(without_module(env_id)):
        return spec
    return _spec_in_a_family(env_id) if env_id in listed_ids() else None


def _spec_in_a_family(env_id: str) -> EnvSpec | None:
    for family in FAMILIES.values():
        if family.resolve(env_id) == env_id:
            return family.spec(env_id)
    return None


def _spec_of(factory: Callable[..., Any]) -> EnvSpec:
    name = getattr(factory, "__name__", "")
    env_id = f"custom/{name if name.isidentifier() and name.isascii() else 'Env'}"
    tasks = sys.modules.get("sb3_mujoco.envs.tasks.task")
    if tasks and isinstance(factory, type) and issubclass(factory, tasks.Task):
        return EnvSpec(env_id, ENTRY_POINT, kwargs={"task": factory})
    return EnvSpec(env_id, factory)


def check_task(spec: EnvSpec, options: EnvOptions, importer: Importer) -> None:
    family_of(spec).check(spec, _settings(options, importer, None))


def _settings(options: EnvOptions, importer: Importer, render_mode: str | None) -> TaskSettings:
    kwargs = to_mutable(options.env_kwargs)
    given = kwargs.pop("render_mode", None)
    changes = Randomization.parse(options.randomize or {}).fields
    drawn = frozenset(
        field for name, each in changes.items() for field in (name, *(each.also or ()))
    )
    return TaskSettings(
        kwargs, options.episode_length, render_mode or given, importer, options.conventions, drawn
    )


def with_outer_conventions(options: Mapping[str, object]) -> dict[str, object]:
    """A user's function may make its env with `make_env`, which then belongs to the same run."""
    outer = _OUTER_CONVENTIONS.get()
    return {**({"conventions": outer} if outer else {}), **options}


def build_task(
    spec: EnvSpec, options: EnvOptions, importer: Importer, render_mode: str | None
) -> gymnasium.Env:
    select_opengl()
    refuse_two_lengths(options, spec.id)
    settings = _settings(options, importer, render_mode)
    token = _OUTER_CONVENTIONS.set(options.conventions)
    try:
        with code_held():
            env = family_of(spec).build(spec, settings)
    finally:
        _OUTER_CONVENTIONS.reset(token)
    if settings.render_mode == "human" and find_scene(env) is not None:
        from sb3_mujoco.envs.rendering.window import LiveWindow

        env = LiveWindow(env, title=spec.id)
    return env
