"""A config with its names resolved. All that builds or trains is handed one."""

from dataclasses import dataclass, replace

from sb3_mujoco.config.schema import Config
from sb3_mujoco.envs.back_ends import VecEnvRequest, choose_back_end
from sb3_mujoco.envs.lookup import Source, find_source
from sb3_mujoco.resolve.algorithms import FoundAlgorithm, find_algorithm


@dataclass(frozen=True)
class Plan:
    config: Config
    algorithm: FoundAlgorithm
    source: Source

    @classmethod
    def of(cls, config: Config) -> "Plan":
        """This imports the user's files, and runs those again that have been edited."""
        algorithm = find_algorithm(config.algo, config.importer)  # Its file may register the env.
        return cls(config, algorithm, find_source(config.env, config.importer))

    def changed(self, **values: object) -> "Plan":
        """With other settings, which are not checked, for the same algorithm and task."""
        return replace(self, config=self.config.model_copy(update=values))

    def without_looks(self) -> "Plan":
        """For training, which draws only what the config asks for."""
        return replace(self, source=self.source._replace(has_looks=False))

    def request(self, render_mode: str | None = None) -> VecEnvRequest:
        return VecEnvRequest(self.source, self.config, render_mode)

    @property
    def back_end(self) -> str:
        return choose_back_end(self.config.vec_env, self.request())
