"""Entries that apply by what can be known of any task: `dmc-* if period < 0.02`."""

import math
import operator
import re
from collections.abc import Hashable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

from gymnasium.spaces import flatdim

from sb3_mujoco.config.imports import Importer
from sb3_mujoco.config.layering import Layers
from sb3_mujoco.config.schema import Hyperparameters
from sb3_mujoco.config.sections import OVERRIDE
from sb3_mujoco.config.values import as_text
from sb3_mujoco.envs.lookup import find_source
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.resolve.sources import task_files
from sb3_mujoco.runs.sources import fingerprint

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Facts(NamedTuple):
    """Of the task itself, without the options and wrappers of a config."""

    observations: int
    actions: int
    #: The seconds of one frame. It is NaN if the env does not say, and then meets no condition.
    period: float
    #: Of a `Locomotion` task. Any other has 0.
    legs: int


_CONDITION = re.compile(rf"({'|'.join(Facts._fields)})\s*([<>]=?)\s*(\d*\.?\d+(?:e-?\d+)?)")
_MEASURED: dict[Hashable, Facts] = {}


@dataclass
class Subject:
    """The env that entries are chosen for.

    :param later: settings that will be laid on those entries. Their `env_kwargs` count too.
    """

    env_id: str
    importer: Importer
    later: Mapping[str, object]
    #: By `env_kwargs`. Looking for edits to the task's files takes too long for each rule.
    _known: dict[str, Facts] = field(default_factory=dict)

    def meets(self, conditions: str, so_far: Layers, where: str) -> bool:
        """Comparisons of a fact with a number, with `and` between them."""
        found = [_CONDITION.fullmatch(x.strip()) for x in conditions.split(" and ")]
        if not all(found):
            raise ConfigError(
                f"{where}: cannot read `if {conditions}`. Compare {', '.join(Facts._fields)} with "
                "numbers, as in `if actions > 12 and period <= 0.01`."
            )
        facts = self._facts(so_far)
        return all(_COMPARISONS[x[2]](getattr(facts, x[1]), float(x[3])) for x in found if x)

    def _facts(self, so_far: Layers) -> Facts:
        layers = so_far | Layers()
        for key, value in self.later.items():
            layers.set(key, value, OVERRIDE)
        keys = {"n_timesteps": 1, "env_kwargs": layers.values.get("env_kwargs") or {}}
        options = Hyperparameters.parse(keys, layers.origins)
        if (key := as_text(options.env_kwargs)) not in self._known:
            self._known[key] = self._measured(options)
        return self._known[key]

    def _measured(self, options: Hyperparameters) -> Facts:
        source = find_source(self.env_id, self.importer)._replace(has_looks=False)
        code, files = source.family.own_code(source.spec), task_files(source, options)
        task = self.env_id, code, fingerprint(files), as_text(options.env_kwargs)
        if task not in _MEASURED:
            with closing(source.simulator(options, None, 1, apart=True)) as simulator:
                env = simulator.example
                period = round(1 / (env.metadata.get("render_fps") or math.nan), 9)
                sizes = (
                    flatdim(env.observation_space) + getattr(env, "n_privileged", 0),
                    flatdim(env.action_space),
                )
            robot = getattr(getattr(simulator, "task", None), "robot", None)
            _MEASURED[task] = Facts(*sizes, period, len(getattr(robot, "legs", ())))
        return _MEASURED[task]


def split_name(name: str) -> tuple[str, str]:
    """An entry's glob, and its conditions if it has any."""
    glob, _, conditions = f" {name}".partition(" if ")
    return glob.strip() or "*", conditions
