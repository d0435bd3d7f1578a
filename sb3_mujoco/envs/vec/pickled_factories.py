"""Functions that make envs, on their way to a worker that has not run the user's script."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle
import gymnasium

Factory = Callable[[], Any]


@dataclass(frozen=True)
class PickledFactory:
    """Each is pickled alone, so that envs in one worker share no object that it refers to."""

    function: bytes
    #: The parent's registry, by id.
    specs: dict[str, bytes]

    def __call__(self) -> Any:
        try:
            return cloudpickle.loads(self.function)()
        except gymnasium.error.UnregisteredEnv:
            # Only now: a package that registers its envs when it is imported must come first.
            for env_id in self.specs.keys() - gymnasium.registry.keys():
                gymnasium.registry[env_id] = cloudpickle.loads(self.specs[env_id])
        return cloudpickle.loads(self.function)()


def pickle_factories(factories: Sequence[Factory]) -> list[PickledFactory]:
    specs = {}
    for env_id, spec in gymnasium.registry.items():
        with contextlib.suppress(Exception):  # A worker that needs this id says that it is unknown.
            specs[env_id] = cloudpickle.dumps(spec)
    return [PickledFactory(cloudpickle.dumps(factory), specs) for factory in factories]
