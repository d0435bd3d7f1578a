"""Putting a report together."""

import base64
import logging
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
import matplotlib as mpl
from matplotlib.typing import ColorType

from sb3_mujoco.reports import figures, tables
from sb3_mujoco.reports.comparisons import Comparison, compare
from sb3_mujoco.reports.grouping import Group, by_key, group_records
from sb3_mujoco.reports.output import Output
from sb3_mujoco.reports.published import Source, published_curves
from sb3_mujoco.reports.reading import read_records
from sb3_mujoco.reports.videos import Clip, record_best
from sb3_mujoco.runs.csv_files import to_csv
from sb3_mujoco.runs.folder import folder_name

logger = logging.getLogger(__name__)

_MARKDOWN = "report.md"


@dataclass
class Section:
    """A figure with what belongs to it. Its files are `<name>.png` and `<name>.pdf`."""

    title: str
    name: str
    figure: dict[str, bytes]  # by the kind of file
    table: tables.Table | None = None
    text: str = ""
    sources: set[Source] = field(default_factory=set)
    clips: list[Clip] = field(default_factory=list)


def write_report(
    log_folders: Sequence[Path],
    output: Output,
    *,
    videos: bool,
    overwrite: bool,
    trust: bool,
    gym_packages: Sequence[str],
) -> None:
    notes: list[str] = []
    groups = group_records(read_records(log_folders, notes), notes)
    comparisons, colors = compare(groups), figures.colors_of(group.method for group in groups)
    tasks: dict[str, Section] = {}
    with mpl.rc_context(figures.STYLE):
        overall = [_over_tasks(each, number, colors) for number, each in enumerate(comparisons, 1)]
        for env, on_env in by_key(groups, lambda group: group.env).items():
            tasks[env] = _on_task(on_env, _unused_name(env, tasks.values()), colors)
    files = {
        "scores.csv": to_csv(tables.score_rows(groups)),
        "curves.csv": to_csv(tables.curve_rows(groups)),
        "aggregates.csv": to_csv(tables.aggregate_rows(comparisons)),
    }
    for section in (*overall, *tasks.values()):
        files |= {f"{section.name}.{kind}": data for kind, data in section.figure.items()}
    output.check([*files, _MARKDOWN], overwrite=overwrite)  # Before the slow part.
    for group in groups if videos else ():
        tasks[group.env].clips += _clips(group, trust, gym_packages, notes)

    content = {
        "folders": ", ".join(map(str, log_folders)),
        "n_runs": sum(len(group.records) for group in groups),
        "notes": notes,
        "scores": tables.final_scores(groups),
        "overall": overall,
        "tasks": tasks.values(),
        "differences": tables.differences(groups),
        "sources": sorted({source for section in tasks.values() for source in section.sources}),
    }
    files[_MARKDOWN] = _filled(_MARKDOWN, content, escape=_as_markdown)
    output.write(_filled("report.html", content), files)
    for note in notes:
        logger.warning("%s", note)


def _over_tasks(comparison: Comparison, number: int, colors: Mapping[str, ColorType]) -> Section:
    scales = [
        f"{env} from {low:,.6g} to {high:,.6g}" for env, (low, high) in comparison.scales.items()
    ]
    return Section(
        "On 1 task" if len(scales) == 1 else f"On {len(scales)} tasks",
        f"aggregate-{number}",
        figures.render(figures.aggregates(comparison, colors)),
        tables.interquartile_means(comparison),
        f"Returns are scaled to run from 0 to 1: {'; '.join(scales)}.",
    )


def _on_task(groups: Sequence[Group], name: str, colors: Mapping[str, ColorType]) -> Section:
    env = groups[0].env
    published = published_curves(env, {_observations(group) for group in groups})
    figure = figures.render(figures.learning_curves(groups, published, colors))
    return Section(env, name, figure, sources={curve.source for curve in published})


def _observations(group: Group) -> str:
    return "pixels" if any(key.startswith("pixels") for key in group.settings) else "state"


def _unused_name(env: str, sections: Collection[Section]) -> str:
    """Two env ids can give one file name."""
    name = f"curves-{folder_name(env)[:100]}"
    is_taken = any(section.name.lower() == name.lower() for section in sections)
    return f"{name}-{len(sections)}" if is_taken else name


def _clips(group: Group, trust: bool, gym_packages: Sequence[str], notes: list[str]) -> list[Clip]:
    logger.info("Recording %s on %s", group.method, group.env)
    try:
        return [record_best(group, trust=trust, gym_packages=gym_packages)]
    except Exception as error:  # Whatever one run's env raises, the rest of the report stands.
        notes.append(f"No video of {group.method} on {group.env}: {error}")
        return []


def _as_markdown(value: object) -> str:
    if hasattr(value, "__html__"):  # The template has marked it as safe.
        return str(value)
    return re.sub(r"[\\`*_\[\]<>|&#$~!]", r"\\\g<0>", " ".join(str(value).split()))


def _filled(
    template: str, content: Mapping[str, object], escape: Callable[[object], str] | None = None
) -> bytes:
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
