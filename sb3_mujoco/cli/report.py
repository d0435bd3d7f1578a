"""Write one HTML page on the runs in log folders, with figures and tables for a paper."""

import argparse
from pathlib import Path

from sb3_mujoco.cli.parsing import add_consent, path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(execute=execute)
    parser.add_argument(
        "folders",
        nargs="*",
        type=path,
        default=[Path("logs")],
        metavar="LOGDIR",
        help="log folders, or single runs (logs)",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=path,
        default=Path("report"),
        metavar="PATH",
        help="a folder, or NAME.html for the page with the other files in NAME/ (report)",
    )
    parser.add_argument("--no-video", action="store_true", help="leave out the slow part")
    add_consent(parser)


def execute(arguments: argparse.Namespace) -> None:
    from sb3_mujoco.reports.report import write_report

    output = arguments.output
    is_page = output.suffix.lower() in (".html", ".htm")
    page, folder = (output, output.with_suffix("")) if is_page else (output / "report.html", output)
    write_report(
        arguments.folders,
        page,
        folder,
        videos=not arguments.no_video,
        trust=arguments.trust,
        gym_packages=arguments.gym_packages or (),
    )
    print(f"Wrote {page}. Its figures and tables are in {folder}, as PNG, PDF, CSV and Markdown.")
