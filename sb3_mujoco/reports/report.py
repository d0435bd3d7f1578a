"""Putting a report together, and writing its files."""

import base64
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import matplotlib as mpl
from matplotlib.figure import Figure

from sb3_mujoco.reports import figures, tables
from sb3_mujoco.reports.comparisons import compare
from sb3_mujoco.reports.grouping import Group, by_key, group_records
from sb3_mujoco.reports.published import Source, published_curves
from sb3_mujoco.reports.reading import read_records
from sb3_mujoco.reports.videos import Clip, record_best
from sb3_mujoco.runs.files import write_file
from sb3_mujoco.runs.folder import folder_name
from sb3_mujoco.runs.tables import write_table

logger = logging.getLogger(__name__)


@dataclass
class Section:
    """A figure with what belongs to it. Its files are `<name>.png` and `<name>.pdf`."""

    title: str
    name: str
    png: bytes
    table: tables.Table
    text: str = ""
    clips: list[Clip] = field(default_factory=list)


def write_report(
    log_folders: Sequence[Path],
    page: Path,
    folder: Path,
    *,
    videos: bool,
    trust: bool,
    gym_packages: Sequence[str],
) -> None:
    """The HTML `page` needs no other file. The figures, CSV files and Markdown go to `folder`."""
    notes: list[str] = []
    groups = group_records(read_records(log_folders, notes), notes)
    colors, sources = figures.colors_of(group.method for group in groups), set[Source]()
    comparisons = compare(groups)
    tasks: list[Section] = []
    overall: list[Section] = []
    with mpl.rc_context(figures.STYLE):
        for env, on_env in by_key(groups, lambda group: group.env).items():
            published = published_curves(env, {_observations(group) for group in on_env})
            sources.update(curve.source for curve in published)
            name = _unused(f"curves-{folder_name(env)[:100]}", tasks)
            png = _save(figures.learning_curves(on_env, published, colors), folder, name)
            table = tables.differences(on_env, [group.method for group in on_env])
            tasks.append(Section(env, name, png, table))
            for group in on_env if videos else ():
                tasks[-1].clips += _clips(group, trust, gym_packages, notes)
        for number, comparison in enumerate(comparisons, 1):
            png = _save(
                figures.aggregates(comparison, colors), folder, name := f"aggregate-{number}"
            )
            scales = (
                f"{env} from {low:,.6g} to {high:,.6g}"
                for env, (low, high) in comparison.scales.items()
            )
            title = f"On {len(comparison.scales)} task{'s' * (len(comparison.scales) > 1)}"
            text = f"Returns are scaled to run from 0 to 1: {'; '.join(scales)}."
            overall.append(Section(title, name, png, tables.interquartile_means(comparison), text))
    content = {
        "folders": ", ".join(map(str, log_folders)),
        "n_runs": sum(len(group.records) for group in groups),
        "notes": notes,
        "scores": tables.final_scores(groups),
        "overall": overall,
        "tasks": tasks,
        "methods": {
            method: tables.differences(own, [group.env for group in own])
            for method, own in by_key(groups, lambda group: group.method).items()
        },
        "sources": sorted(sources),
    }
    write_table(folder / "scores.csv", tables.score_rows(groups))
    write_table(folder / "curves.csv", tables.curve_rows(groups))
    write_table(folder / "aggregates.csv", tables.aggregate_rows(comparisons))
    write_file(folder / "report.md", _filled("report.md", content, escape=_as_markdown))
    write_file(page, _filled("report.html", content))
    for note in notes:
        logger.warning("%s", note)


def _observations(group: Group) -> str:
    return "pixels" if any(key.startswith("pixels") for key in group.settings) else "state"


def _unused(name: str, sections: Sequence[Section]) -> str:
    """Two env ids can give one file name."""
    is_taken = any(section.name.lower() == name.lower() for section in sections)
    return f"{name}-{len(sections)}" if is_taken else name


def _save(figure: Figure, folder: Path, name: str) -> bytes:
    write_file(folder / f"{name}.pdf", figures.render(figure, "pdf"))
    write_file(folder / f"{name}.png", png := figures.render(figure, "png"))
    return png


def _clips(group: Group, trust: bool, gym_packages: Sequence[str], notes: list[str]) -> list[Clip]:
    logger.info("Recording %s on %s", group.method, group.env)
    try:
        return [record_best(group, trust=trust, gym_packages=gym_packages)]
    except Exception as error:  # Whatever one run's env raises, the rest of the report stands.
        notes.append(f"No video of {group.method} on {group.env}: {error}")
        return []


def _as_markdown(value: Any) -> str:
    if hasattr(value, "__html__"):  # The template has marked it as safe.
        return str(value)
    return re.sub(r"[\\`*_\[\]<>|&#$~!]", r"\\\g<0>", " ".join(str(value).split()))


def _filled(template: str, content: dict[str, Any], escape: Any = None) -> bytes:
    """Every value is escaped: as HTML, or by `escape`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=escape is None,
        finalize=escape,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return environment.get_template(f"{template}.jinja").render(content).encode(errors="replace")
