"""What a study leaves in its folder. All of it follows from the storage, and is written anew."""

import io
import json
import warnings
from collections.abc import Callable

import matplotlib as mpl
from optuna.trial import FrozenTrial, TrialState

from sb3_mujoco.config.schema import Config, RunOptions
from sb3_mujoco.config.yaml_file import dump_yaml
from sb3_mujoco.processes import as_command
from sb3_mujoco.runs.csv_files import to_csv
from sb3_mujoco.runs.files import write_file
from sb3_mujoco.tuning.confirmation import Candidate
from sb3_mujoco.tuning.study import Study


def write_outputs(study: Study, config: Config, ranking: list[Candidate]) -> str:
    """Returns the verdict, as lines of text."""
    folder = study.storage.folder
    winner, lines = _verdict(study, ranking)
    entry = {key: value for key, value in config.hyperparameters().items() if key != "search"}
    notes = list(lines)
    if winner is not None:
        entry = dict(sorted(winner.user_attrs["hyperparameters"].items()))
        options = {k: v for k, v in winner.user_attrs["options"].items() if k in RunOptions.flags()}
        flags = [
            as_command([f"--{key.replace('_', '-')}", str(value)])
            for key, value in options.items()
            if value is not None
        ]
        notes += ["", *f"These flags repeat the trial's own run: {' '.join(flags)}".splitlines()]
    comment = "".join(f"# {line}".rstrip() + "\n" for line in notes)
    write_file(
        folder / "best.yml", (comment + dump_yaml({config.env: entry})).encode(errors="replace")
    )
    _write_trials(study)
    return "\n".join(lines)


def _verdict(study: Study, ranking: list[Candidate]) -> tuple[FrozenTrial | None, list[str]]:
    """The trial for best.yml, or None for the config as it was given."""
    if ranking:
        best, preset = ranking[0], next(each for each in ranking if each.is_preset)
        margin = f"{best.mean:.1f} against {preset.mean:.1f}"
        headline = f"Trial {best.trial.number} beats the preset on fresh seeds: {margin}."
        if best.is_preset:
            headline = "No trial beats the preset on fresh seeds, so the preset is kept."
        return best.trial, [headline, *map(_describe, ranking)]
    complete = study.repeatable
    if not complete:
        return None, ["No trial was completed, so the preset is kept."]
    top = max(complete, key=lambda trial: trial.values[0])
    if top.user_attrs["is_preset"]:
        return top, [f"No trial beats the preset's {top.value:.1f}, so the preset is kept."]
    doubt = "That is NOT confirmed on fresh seeds, and may be luck."
    return top, [f"Trial {top.number} leads with {top.value:.1f}. {doubt}"]


def _describe(candidate: Candidate) -> str:
    scores = ", ".join(
        "diverged" if score is None else f"{score:.1f}" for score in candidate.scores
    )
    searched = "no score" if candidate.trial.value is None else f"{candidate.trial.value:.1f}"
    return f"  {candidate.name}: mean {candidate.mean:.1f} of {scores}; {searched} in the search"


def _write_trials(study: Study) -> None:
    """Optuna's columns, with one for each searched key, and none for each stored setting."""
    columns = (
        "number",
        "value",
        "datetime_start",
        "datetime_complete",
        "duration",
        "params",
        "state",
    )
    frame = study.optuna.trials_dataframe(columns)
    rows = frame.astype(object).where(frame.notna(), "").to_dict("records")
    for row, trial in zip(rows, study.trials, strict=False):
        for key in ("is_preset", "ending", "message", "options"):
            value = trial.user_attrs.get(key, "")
            row[f"user_attrs_{key}"] = json.dumps(value) if isinstance(value, dict) else value
    write_file(study.storage.folder / "trials.csv", to_csv(rows))


def write_plots(study: Study) -> None:
    mpl.use("agg", force=False)
    import optuna
    from matplotlib import pyplot
    from optuna.visualization import matplotlib as plots

    # The preset may lie outside the space, and importances cover only what all trials have.
    complete = study.in_state(TrialState.COMPLETE)
    most = max((len(trial.params) for trial in complete), default=0)
    searched = optuna.create_study(direction="maximize")
    searched.add_trials(trial for trial in complete if len(trial.params) == most)
    drawings: dict[str, Callable[[], object]] = {
        "history": lambda: plots.plot_optimization_history(study.optuna, target_name="Score"),
        "importances": lambda: plots.plot_param_importances(searched, target_name="Score"),
        "slices": lambda: plots.plot_slice(searched, target_name="Score"),
    }
    for name, draw in drawings.items():
        with warnings.catch_warnings(), mpl.rc_context({"text.parse_math": False}):
            warnings.simplefilter("ignore")
            try:
                draw()
            except (ValueError, RuntimeError):  # Too few trials differ.
                pyplot.figure().text(
                    0.5, 0.5, "Too few finished trials for this plot.", ha="center"
                )
            content = io.BytesIO()
            pyplot.savefig(content, format="png", dpi=100, bbox_inches="tight")
            pyplot.close("all")
        write_file(study.storage.folder / f"{name}.png", content.getvalue())
