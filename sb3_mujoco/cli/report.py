"""Write one HTML page on the runs in log folders, with figures and tables for a paper."""

import argparse
from pathlib import Path

from sb3_mujoco.cli.parsing import path
from sb3_mujoco.cli.run_flags import add_consent


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(execute=execute)
    parser.add_argument(
        "folders",
        nargs="*",
        type=path,
        default=[Path("logs")],
        metavar="LOGDIR",
        help="log folders, or single runs (default: logs)",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=path,
        default=Path("report"),
        metavar="PATH",
        help="a folder, or NAME.html with the other files in NAME/ (default: %(default)s)",
    )
    parser.add_argument(
        "--rename",
        nargs=2,
        action="append",
        default=[],
        metavar=("OLD", "NEW"),
        help="show a method, an algorithm or a label by another name; can be repeated",
    )
    parser.add_argument(
        "--no-video", action="store_true", help="record no videos, which is the slow part"
    )
    parser.add_argument("--no-published", action="store_true", help="draw no published curves")
    parser.add_argument(
        "--overwrite", action="store_true", help="also replace files that you made or edited"
    )
    add_consent(parser)


def execute(arguments: argparse.Namespace) -> None:
    from sb3_mujoco.reports.output import Output
    from sb3_mujoco.reports.report import write_report

    output = Output.at(arguments.output)
    write_report(
        arguments.folders,
        output,
        new_names=arguments.rename,
        videos=not arguments.no_video,
        published=not arguments.no_published,
        overwrite=arguments.overwrite,
        trust=arguments.trust,
        gym_packages=arguments.gym_packages or (),
    )
    print(f"Wrote {output.page}, and its PNG, PDF, CSV, TeX and Markdown files in {output.folder}.")
