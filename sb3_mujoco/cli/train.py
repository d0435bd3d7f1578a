"""Train an agent, or resume a run."""

import argparse
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from sb3_mujoco.cli.parsing import add_pairs, add_run_selection, command_line, path, whole_number
from sb3_mujoco.errors import InputError, Interrupted

if TYPE_CHECKING:
    from sb3_mujoco.config.schema import Config
    from sb3_mujoco.runs.folder import Run


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(execute=execute)
    add_run_selection(parser)
    number: dict[str, Any] = {"type": whole_number, "metavar": "N"}

    group = parser.add_argument_group("what to train")
    group.add_argument("-n", "--n-timesteps", help="the budget, in place of the preset's", **number)
    group.add_argument("--seed", help="default: one is drawn and recorded", **number)
    add_pairs(
        group,
        "-params",
        "--hyperparams",
        text="override hyperparameters: gamma:0.98 policy_kwargs.net_arch:[64,64]",
    )
    group.add_argument(
        "-conf", "--conf-file", type=path, metavar="FILE", help="a YAML file to replace the presets"
    )
    group.add_argument(
        "-i",
        "--trained-agent",
        type=path,
        metavar="RUN",
        help="start from the weights and statistics of a run, or of one of its checkpoints",
    )
    group.add_argument(
        "--resume",
        nargs="?",
        const=True,
        type=path,
        metavar="RUN",
        help="continue RUN; alone, continue this command's run, or start it if there is none",
    )
    group.add_argument(
        "--dry-run", action="store_true", help="check and print the config, and write nothing"
    )

    group = parser.add_argument_group("evaluating and saving")
    group.add_argument(
        "--eval-freq", help="timesteps between evaluations (25000; 0: none)", **number
    )
    group.add_argument("--eval-episodes", help="episodes per evaluation (5)", **number)
    group.add_argument(
        "--save-freq", help="timesteps between extra checkpoints (0: none)", **number
    )
    group.add_argument(
        "--video-freq", help="timesteps between recorded episodes (0: none)", **number
    )
    group.add_argument("--video-format", choices=["mp4", "gif"], help="(mp4)")
    group.add_argument("--keep-checkpoints", help="keep only the best and the N newest", **number)
    group.add_argument(
        "--log-interval", help="episodes (off-policy) or rollouts per row of progress.csv", **number
    )
    group.add_argument("--verbose", help="0 shows only warnings (1)", **number)

    group = parser.add_argument_group("hardware")
    group.add_argument(
        "--vec-env",
        choices=["auto", "dummy", "subproc", "shmem", "envpool"],
        help="where envs run (auto)",
    )
    group.add_argument("--num-threads", help="torch's threads (by the networks' width)", **number)
    group.add_argument("--device", help="auto, cpu, cuda, cuda:1, ... (auto)")


def execute(arguments: argparse.Namespace) -> int:
    named_run = arguments.resume not in (None, True)
    if not named_run and not (arguments.algo and arguments.env):
        raise InputError("Name an algorithm and an env: --algo sac --env dmc-cheetah-run")

    from sb3_mujoco.runs.folder import Run
    from sb3_mujoco.training import api, resume, start

    run = Run(arguments.resume) if named_run else None
    config = _config(arguments, run)
    if arguments.dry_run:
        if run is not None:
            resume.check_changes(run, resume.with_stored_options(run, config))
        start.check(config)
        print(config.to_yaml(), end="")
        return 0
    try:
        run = (
            resume.resume_as(run, config)
            if run
            else api.train(config, resume=bool(arguments.resume))
        )
    except Interrupted as stop:
        again = command_line("train", "--resume", str(stop.path), *_consent(Run(stop.path)))
        with suppress(BrokenPipeError):
            print(f"Stopped and saved. Continue with:\n  {again}", flush=True)
        return stop.exit_status
    _print_result(run)
    return 0


def _config(arguments: argparse.Namespace, run: "Run | None") -> "Config":
    from sb3_mujoco.assembly.loading import checked_config, stored_config
    from sb3_mujoco.config.layering import parse_overrides
    from sb3_mujoco.config.schema import RunOptions

    given = {key: value for key, value in vars(arguments).items() if value is not None}
    for key in ("seed", "n_timesteps", "num_threads", "log_interval"):
        if given.get(key) == -1:  # RL Zoo's way to say "not set"
            del given[key]
    options = {key: value for key, value in given.items() if key in RunOptions.model_fields}
    overrides = parse_overrides(arguments.hyperparams)
    if "n_timesteps" in given:
        overrides["n_timesteps"] = given["n_timesteps"]
    if run is None:
        return checked_config(
            arguments.algo, arguments.env, arguments.conf_file, overrides, options
        )
    identity = {key: given[key] for key in ("algo", "env", "conf_file") if key in given}
    return stored_config(run, overrides, options, trust=arguments.trust, **identity)


def _print_result(run: "Run") -> None:
    if rows := run.evaluations:
        last, best = rows[-1], max(rows, key=lambda row: row["mean_return"])
        print(
            f"Score: {last['mean_return']:.1f} +/- {last['std_return']:.1f} at "
            f"{last['timesteps']:,.0f} timesteps (best: {best['mean_return']:.1f} at "
            f"{best['timesteps']:,.0f})"
        )
    print(f"Replay with:\n  {command_line('enjoy', str(run.path), *_consent(run))}")


def _consent(run: "Run") -> list[str]:
    """The flag without which the run would not open."""
    from sb3_mujoco.assembly.loading import needs_trust

    return ["--trust"] if needs_trust(run) else []
