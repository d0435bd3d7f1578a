"""Reports on runs whose scores are known."""

import base64
import csv
import json
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

import imageio_ffmpeg
import pytest

import sb3_mujoco as sm
from sb3_mujoco.runs.lock import acquire_lock
from tests.support import tiny
from tests.user_code import COUNTER

CHEETAH, WALKER = "dmc-cheetah-run", "dmc-walker-run"


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    return sm.train(tiny(log_folder=tmp_path_factory.mktemp("logs"), n_timesteps=2))


@pytest.fixture
def add(template):
    """Writes a real run's files with other names and scores."""

    def write(env, seed, returns, algo="sac", status="finished", logs="logs", **hyperparameters):
        folder = Path(logs, algo, f"run_{len(list(Path().rglob('run.json')))}")
        folder.mkdir(parents=True)
        metadata = {**template.metadata, "algo": algo, "env": env, "seed": seed, "status": status}
        metadata["hyperparameters"].update(hyperparameters)
        (folder / "run.json").write_text(json.dumps(metadata))
        rows = [f"{i},{100_000 * i},{60 * i},{score},0\n" for i, score in enumerate(returns, 1)]
        header = (template.path / "evaluations.csv").read_text().splitlines(keepends=True)[0]
        (folder / "evaluations.csv").write_text(header + "".join(rows))
        return folder

    return write


class Page(HTMLParser):
    def __init__(self, path="report/report.html"):
        super().__init__()
        self.tags, self.sources, self.cells = set(), [], []
        self.feed(Path(path).read_text())
        self.text = " ".join(self.cells)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.cells += [data.strip()] * bool(data.strip())


def rows(name):
    with Path("report", name).open() as file:
        return list(csv.DictReader(file))


def test_a_report_has_scores_aggregates_published_curves_and_every_file(add, cli):
    for seed, (cheetah, walker) in enumerate([(100, 500), (200, 600), (900, 1000)]):
        add(CHEETAH, seed, [950, cheetah])
        add(WALKER, seed, [10, walker], tau=0.5)
        add(CHEETAH, seed, [0, 50], algo="ppo")
    assert cli("report logs --no-video").status == 0
    page = Page()
    assert {"400.0 ± 435.9", "700.0 ± 264.6", "0: 100.0; 1: 200.0; 2: 900.0"} <= set(page.cells)
    assert "sac, from task to task key dmc-cheetah-run dmc-walker-run tau 0.01 0.5" in page.text
    assert "Yarats and Kostrikov" in page.text
    assert "Fergus" not in page.text  # Their curves are from pixels.
    assert all(source.startswith(("data:", "#")) for source in page.sources)
    assert [(r["method"], r["tasks"], float(r["iqm"])) for r in rows("aggregates.csv")] == [
        ("sac", f"{CHEETAH} {WALKER}", pytest.approx(0.55)),
        ("ppo", CHEETAH, pytest.approx(0.05)),
        ("sac", CHEETAH, pytest.approx(0.4)),
    ]
    assert (
        "| dmc-walker-run | sac | 700.0 ± 264.6 | 3 of 3 | 200,000 | 2.0 |"
        in Path("report/report.md").read_text()
    )
    for name in (f"curves-{CHEETAH}", "aggregate-1"):
        assert Path(f"report/{name}.pdf").read_bytes().startswith(b"%PDF")
        png = base64.b64encode(Path(f"report/{name}.png").read_bytes()).decode()
        assert f"data:image/png;base64,{png}" in page.sources


def test_live_unfinished_damaged_and_repeated_runs_are_named_and_do_not_count(add, cli):
    add(CHEETAH, 1, [100, 200, 300])
    add(CHEETAH, 1, [100], status="interrupted")
    live = add(CHEETAH, 2, [300, 900], status="running")
    with (live / "evaluations.csv").open("a") as file:
        file.write("3,3000")
    add(CHEETAH, 3, [], status="running")
    add(CHEETAH, 4, [200, "nan", "oops"])
    (add(CHEETAH, 5, [1]) / "run.json").write_text("{")
    (add(CHEETAH, 6, [1]) / "evaluations.csv").write_bytes(b"\0\xff\n" * 9)
    with acquire_lock(live):
        status, _, err = cli("report logs logs/sac -o one.html")
    assert status == 0
    page = Page("one.html")
    assert {"300.0", "1 of 3", "1: 300.0; 2: 900.0 (running); 4: 200.0 (damaged)"} <= set(
        page.cells
    )
    for note in ("repeats the seed", "It is killed", "2 damaged", "json is damaged", "No video"):
        assert (note in page.text, note in err) == (True, True)
    Path("one").rename("report")
    assert [(r["mean_return"], r["n_runs"]) for r in rows("curves.csv")] == [
        ("200.0", "3"),
        ("550.0", "2"),
        ("300.0", "1"),
    ]


def test_folders_are_methods_only_if_their_runs_are_rivals(add, cli):
    add(CHEETAH, 1, [1], logs="a")
    add(CHEETAH, 2, [1], logs="b")
    add(CHEETAH, 1, [1], logs="c", tau=0.1)
    add(CHEETAH, 1, [1], logs="c", tau=0.2)
    for folders, methods in [
        ("a b", ["sac"] * 2),
        ("a c", ["sac in a", "sac in c, tau=0.1", "sac in c, tau=0.2"]),
    ]:
        cli("report --no-video", folders)
        assert [row["method"] for row in rows("scores.csv")] == methods


def test_names_and_values_stay_text_in_every_file(add, cli):
    nasty = r'=<script>alert("$\x$")</script>|[a](b) {{7*7}}'
    add(f"{nasty}/../../x", 1, [1, 2], algo="=sac", note=nasty)
    add(f"{nasty}/../../x", 1, [1, 3], algo="=sac", note="<img src=x>")
    assert cli("report --no-video").status == 0
    page, markdown = Page(), Path("report/report.md").read_text()
    assert (nasty in page.cells, "script" in page.tags, "x" in page.sources) == (True, False, False)
    assert not re.search(r"(?<!\\)(<|\[a)", markdown)
    assert {row[key][0] for row in rows("scores.csv") for key in ("env", "method")} == {"'"}
    assert sorted(path.name for path in Path().iterdir()) == ["logs", "report"]


@pytest.mark.gl
def test_the_best_agent_plays_in_the_page_and_a_run_that_needs_trust_says_so(cli):
    sm.train(tiny())
    sm.train(tiny("sac", COUNTER, n_timesteps=2))
    cli("report")
    page = Page()
    (video,) = (source for source in page.sources if source.startswith("data:video/mp4"))
    Path("clip.mp4").write_bytes(base64.b64decode(video.partition(",")[2]))
    assert imageio_ffmpeg.count_frames_and_secs("clip.mp4")[1] == pytest.approx(0.25, abs=0.06)
    assert "add --trust" in page.text


def test_nothing_to_report_is_an_error_that_says_why(add, cli):
    assert "not a folder" in cli("report nowhere").err
    shutil.rmtree(add(CHEETAH, 1, [1]))
    add(CHEETAH, 1, [])
    status, _, err = cli("report")
    assert (status, "has no evaluation" in err, Path("report").exists()) == (2, True, False)
