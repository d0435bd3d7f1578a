"""Training the top trials and the preset again, on fresh seeds.

The best of many noisy scores is mostly luck, so the search's own scores pick only the candidates.
"""

import itertools
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from optuna.trial import FrozenTrial

from sb3_mujoco.config.schema import Config
from sb3_mujoco.launch.jobs import Job
from sb3_mujoco.loading.configs import changed_config
from sb3_mujoco.training.api import train
from sb3_mujoco.tuning.options import StudyOptions
from sb3_mujoco.tuning.space import SearchSpace
from sb3_mujoco.tuning.study import Study
from sb3_mujoco.tuning.trial import can_repeat, final_score, placed

_SEED_OFFSET = 500_000  # far from the trials' seeds, and from those of their evaluations
_SEED_SPACING = 1000  # Env i of a run takes its seed + i.


@dataclass(frozen=True)
class Candidate:
    trial: FrozenTrial
    #: One for each fresh seed that is done; None where training diverged.
    scores: list[float | None]

    @property
    def name(self) -> str:
        name = f"trial {self.trial.number}"
        return f"{name} (the preset)" if self.is_preset else name

    @property
    def is_preset(self) -> bool:
        return self.trial.user_attrs["is_preset"]

    @property
    def mean(self) -> float:
        return statistics.fmean(-float("inf") if score is None else score for score in self.scores)


def rank(candidates: list[Candidate]) -> list[Candidate]:
    """The best first, by the mean over the same seeds. The preset comes first, and wins a tie.

    A rival whose confirmation was cut short is left out if another got further.
    """
    counts = [len(candidate.scores) for candidate in candidates]
    if not (shared := min(max(counts[:1], default=0), max(counts[1:], default=0))):
        return []
    cut = [Candidate(c.trial, c.scores[:shared]) for c in candidates if len(c.scores) >= shared]
    return sorted(cut, key=lambda candidate: -candidate.mean)


class Confirmation:
    """Its scores are kept in the study, so that a later call trains only what is new."""

    def __init__(self, study: Study, options: StudyOptions) -> None:
        self._study, self._options = study, options

    def _seeds(self) -> Iterator[int]:
        return itertools.count(self._study.first_seed + _SEED_OFFSET, _SEED_SPACING)

    def trials(self) -> list[FrozenTrial]:
        """The preset and its rivals, or none if it has no rival. Earlier rivals stay in."""
        preset, complete = self._study.preset, self._study.repeatable
        rivals = [trial for trial in complete if not trial.user_attrs["is_preset"]]
        rivals.sort(key=lambda trial: -trial.values[0])
        if preset is None or not can_repeat(preset) or not rivals:
            return []
        top, rest = rivals[: self._options.confirm_trials], rivals[self._options.confirm_trials :]
        done, seed = self._study.optuna.user_attrs, next(self._seeds())
        return [preset, *top, *(trial for trial in rest if _name(trial, seed) in done)]

    def jobs(self, space: SearchSpace) -> Iterator[Job[float]]:
        """Seed by seed, so that a confirmation that is cut short still compares like with like."""
        done, trials = self._study.optuna.user_attrs, self.trials()
        for seed in itertools.islice(self._seeds(), self._options.confirm_seeds):
            for trial in trials:
                if (name := _name(trial, seed)) not in done:
                    timesteps = trial.user_attrs["hyperparameters"]["n_timesteps"]
                    config = changed_config(
                        space.config_for(trial.params), {"n_timesteps": timesteps}
                    )
                    folder = self._study.storage.folder / "confirmation" / str(trial.number)
                    config = placed(config, folder, seed).model_copy(
                        update={"eval_freq": timesteps}
                    )
                    yield Job(name, config, partial(_score, config))

    def record(self, job: Job[float], score: float | None) -> None:
        self._study.optuna.set_user_attr(job.name, score)

    def ranking(self) -> list[Candidate]:
        done, candidates = self._study.optuna.user_attrs, []
        for trial in self.trials():
            names = itertools.takewhile(done.__contains__, (_name(trial, s) for s in self._seeds()))
            candidates.append(Candidate(trial, [done[name] for name in names]))
        return rank(candidates)


def _name(trial: FrozenTrial, seed: int) -> str:
    return f"trial {trial.number} on seed {seed}"


def _score(config: Config) -> float:
    return final_score(train(config, resume=True))
