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

from sb3_mujoco.reports import figures, paper_figures, tables
from sb3_mujoco.reports.comparable import comparable_curves
from sb3_mujoco.reports.comparisons import Comparison, compare, main_comparison
from sb3_mujoco.reports.grouping import Group, by_key, group_records
from sb3_mujoco.reports.latex import scores_table
from sb3_mujoco.reports.output import Output
from sb3_mujoco.reports.published import Source
from sb3_mujoco.reports.reading import read_records
from sb3_mujoco.reports.renaming import renamed
from sb3_mujoco.reports.tables import Table
from sb3_mujoco.reports.videos import Clip, record_best
from sb3_mujoco.runs.csv_files import to_csv
from sb3_mujoco.runs.folder import folder_name

logger = logging.getLogger(__name__)

_MARKDOWN = "report.md"
_PRINT_DOTS = 300  # for each inch


@dataclass
class Section:
    """A figure with what belongs to it. Its files are `<name>.png` and `<name>.pdf`."""

    title: str
    name: str
    figure: dict[str, bytes]  # by the kind of file
    tables: Sequence[Table | None] = ()
    text: str = ""
    clips: list[Clip] = field(default_factory=list)


def write_report(
    log_folders: Sequence[Path],
    output: Output,
    *,
    new_names: Sequence[tuple[str, str]],
    videos: bool,
    published: bool,
    overwrite: bool,
    trust: bool,
    gym_packages: Sequence[str],
) -> None:
    notes: list[str] = []
    groups = renamed(group_records(read_records(log_folders, notes), notes), new_names)
    comparisons, colors = compare(groups), figures.colors_of(group.method for group in groups)
    on_tasks, main = by_key(groups, lambda group: group.env), main_comparison(comparisons)
    curves = {env: comparable_curves(own) if published else [] for env, own in on_tasks.items()}
    tasks: dict[str, Section] = {}
    sources: set[Source] = set()
    with mpl.rc_context(figures.STYLE):
        overall = [_over_tasks(each, number, colors) for number, each in enumerate(comparisons, 1)]
        for env, own in on_tasks.items():
            drawn = figures.learning_curves(own, curves[env], colors)
            sources |= figures.sources_shown(drawn)
            name = _unused_name(env, tasks.values())
            tasks[env] = Section(env, name, figures.render(drawn), [tables.reward_terms(own)])
    with mpl.rc_context(paper_figures.COLUMN_STYLE):
        drawn = paper_figures.overview(on_tasks, curves, main, colors)
        sources |= figures.sources_shown(drawn)
        for_paper = [Section("All tasks", "overview", figures.render(drawn, _PRINT_DOTS))]
        for_paper += _by_keys(main) if main else []
    files = {
        "scores.csv": to_csv(tables.score_rows(groups)),
        "scores.tex": scores_table(groups, main),
        "curves.csv": to_csv(tables.curve_rows(groups)),
        "aggregates.csv": to_csv(tables.aggregate_rows(comparisons)),
        "improvements.csv": to_csv(tables.improvement_rows(comparisons)),
    }
    for section in (*for_paper, *overall, *tasks.values()):
        files |= {f"{section.name}.{kind}": data for kind, data in section.figure.items()}
    output.check([*files, _MARKDOWN], overwrite=overwrite)  # Before the slow part.
    for group in groups if videos else ():
        tasks[group.env].clips += _clips(group, trust, gym_packages, notes)

    content = {
        "folders": ", ".join(map(str, log_folders)),
        "n_runs": sum(len(group.records) for group in groups),
        "notes": notes,
        "scores": tables.final_scores(groups),
        "for_paper": for_paper,
        "overall": overall,
        "tasks": tasks.values(),
        "differences": tables.differences(groups),
        "sources": sorted(sources),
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
        [tables.interquartile_means(comparison), tables.improvements(comparison)],
        f"Returns are scaled to run from 0 to 1: {'; '.join(scales)}.",
    )


def _by_keys(comparison: Comparison) -> list[Section]:
    sections = []
    for number, (family, keys) in enumerate(paper_figures.varied_keys(comparison).items(), 1):
        figure = figures.render(paper_figures.score_by_key(comparison, family, keys), _PRINT_DOTS)
        sections.append(Section(f"{family}, by {' and '.join(keys)}", f"grid-{number}", figure))
    return sections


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
