"""Reports on runs whose scores are known."""

import base64
import csv
import itertools
import json
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

import imageio_ffmpeg
import pytest
from matplotlib.text import Text

import sb3_mujoco as sm
from sb3_mujoco.errors import ConfigError
from sb3_mujoco.reports.comparable import comparable_curves
from sb3_mujoco.reports.comparisons import compare
from sb3_mujoco.reports.figures import learning_curves
from sb3_mujoco.reports.grouping import group_records
from sb3_mujoco.reports.reading import read_records
from sb3_mujoco.reports.renaming import renamed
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
        """A keyword that starts with `_` is one of run.json."""
        facts = {key[1:]: hyperparameters.pop(key) for key in [*hyperparameters] if key[0] == "_"}
        folder = Path(logs, algo.rpartition(":")[2], f"run_{len(list(Path().rglob('run.json')))}")
        folder.mkdir(parents=True)
        metadata = {**template.metadata, "algo": algo, "env": env, "seed": seed, "status": status}
        metadata |= {"set_by_hand": [], **facts}
        metadata["timesteps"] = len(returns)
        metadata["hyperparameters"].update({"episode_length": None, **hyperparameters})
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
        if text := data.strip():
            self.cells.append(text)


def rows(name):
    with Path("report", name).open() as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
def test_a_report_has_scores_aggregates_published_curves_and_every_file(add, cli):
    for seed, (cheetah, walker) in enumerate([(100, 500), (200, 600), (900, 1000)]):
        add(CHEETAH, seed, [950, cheetah])
        add(WALKER, seed, [10, walker], gamma=0.5)
        add(CHEETAH, seed, [0, 50], algo="ppo")
    cli("report logs --no-video")
    page = Page()
    assert {"400.0 ± 435.9", "700.0 ± 264.6", "0: 100.0; 1: 200.0; 2: 900.0"} <= set(page.cells)
    assert "sac, from task to task gamma dmc-cheetah-run 0.98 dmc-walker-run 0.5" in page.text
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
    assert "sac ppo 1.000 1.000 to 1.000" in page.text
    assert [[*row.values()] for row in rows("improvements.csv")] == [
        ["sac", "ppo", CHEETAH, "1.0", "1.0", "1.0"]
    ]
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
    by_seed = "1: 300.0; 2: 900.0 (running); 4: 200.0 (without its final score)"
    assert {"300.0", "1 of 3", by_seed} <= set(page.cells)
    for note in ("repeats the seed", "It is killed", "2 damaged", "json is damaged", "No video"):
        assert note in page.text
        assert note in err
    Path("one").rename("report")
    assert [(r["mean_return"], r["n_runs"]) for r in rows("curves.csv")] == [
        ("200.0", "3"),
        ("550.0", "2"),
        ("300.0", "1"),
    ]


@pytest.mark.slow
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


def aggregates(*folders):
    """From the method and its tasks to their interquartile mean, without drawing anything."""
    groups = group_records(read_records([Path(f) for f in folders or ["logs"]], []), [])
    return {
        (row.method, *comparison.scales): round(float(row.iqm.value), 3)
        for comparison in compare(groups)
        for row in comparison.aggregates
    }


def test_a_recipe_has_one_name_on_all_tasks_in_whatever_order_it_ran(add):
    good, bad = ({"tau": x, "gamma": x, "batch_size": 10 * x} for x in (0.9, 0.1))
    for env, recipes in ((CHEETAH, (good, bad)), (WALKER, (bad, good))):
        for recipe in recipes:
            add(env, 1, [1000 * recipe["tau"]], **recipe)
    add(CHEETAH, 2, [900], **good)
    add(WALKER, 2, [100], **bad)
    assert aggregates() == {
        ("sac, config 1", CHEETAH, WALKER): 0.9,
        ("sac, config 2", CHEETAH, WALKER): 0.1,
    }


def test_presets_that_differ_between_tasks_never_split_a_method(add):
    """On the walker, the preset has the value that one method sets by hand."""
    for env, gamma, width in ((CHEETAH, 0.98, 64), (WALKER, 0.9, 128)):
        preset = {"gamma": gamma, "tau": gamma / 10, "policy_kwargs": {"net_arch": [width]}}
        add(env, 1, [500], **preset, _set_by_hand=["n_timesteps"])
        add(env, 1, [700], **{**preset, "gamma": 0.9}, _set_by_hand=["n_timesteps", "gamma"])
        keys = {"policy_kwargs": {"net_arch": [width], "n_critics": 3}}
        add(env, 1, [900], **preset | keys, _set_by_hand=["n_timesteps", "policy_kwargs.n_critics"])
    assert aggregates() == {
        ("sac", CHEETAH, WALKER): 0.5,
        ("sac, gamma=0.9", CHEETAH, WALKER): 0.7,
        ("sac, policy_kwargs.n_critics=3", CHEETAH, WALKER): 0.9,
    }


def methods():
    return [group.method for group in group_records(read_records([Path("logs")], []), [])]


def test_labels_name_methods_and_keys_join_them_only_where_needed(add):
    add(CHEETAH, 1, [1])
    add(CHEETAH, 1, [1], _label="same but named")
    add(CHEETAH, 1, [1], _label="mine", tau=0.3, _set_by_hand=["tau"])
    for algo in ("ppo", "td3"):
        add(CHEETAH, 1, [1], algo=algo, _label="shared")
    for size in (128, 64):
        add(CHEETAH, 1, [1], _label="grid", batch_size=size, _set_by_hand=["batch_size", "gamma"])
    grid = ["grid, batch_size=64", "grid, batch_size=128"]
    assert methods() == [*grid, "mine", "sac", "same but named", "shared (ppo)", "shared (td3)"]


def test_a_key_that_is_set_to_its_presets_value_adds_a_seed(add):
    add(CHEETAH, 1, [1])
    add(CHEETAH, 2, [1], _set_by_hand=["gamma"])
    add(CHEETAH, 3, [1], _conf_file="logs/sac/run_0/config.yml")
    assert methods() == ["sac"]


def test_files_and_edited_sources_are_methods(add):
    for env, gamma in ((CHEETAH, 0.98), (WALKER, 0.9)):
        add(env, 1, [1], _conf_file="a.yml", tau=0.1, gamma=gamma)
        add(env, 1, [1], _conf_file="b.yml", tau=0.2, gamma=gamma)
        for digest in "12":
            add(env, 1, [1], algo="/x/mine.py:Mine", _sources={"mine.py": digest})
    found = sorted(set(methods()))
    assert found[2:] == ["sac, tau=0.1", "sac, tau=0.2"]
    assert [name.partition("=")[0] for name in found[:2]] == ["mine:Mine, sources"] * 2


@pytest.mark.parametrize(
    ("keys", "is_comparable"),
    [
        ({"action_repeat": 4, "normalize": True, "frame_stack": {"n": 2}}, True),
        ({"episode_length": 200, "eval_env_kwargs": {"episode_length": 1000}}, True),
        ({"episode_length": 200}, False),
        ({"randomize": {"action_delay": [0, 1]}}, False),
        ({"eval_env_kwargs": {"randomize": {"action_delay": [0, 1]}}}, False),
        ({"env_wrapper": ["gymnasium.wrappers.ClipReward"]}, False),
        ({"delay_reward": 5}, False),
        ({"distractors": {"noise_dims": 5}}, False),
        ({"env_kwargs": {"task_kwargs": {"x": 1}}}, False),
        ({"pixels": {"size": [84, 84], "with_state": False}}, True),
        ({"pixels": {"size": [84, 84], "with_state": True}}, False),
    ],
)
def test_published_curves_are_only_for_the_task_as_it_was_published(add, keys, is_comparable):
    add(CHEETAH, 1, [1], **keys)
    groups = group_records(read_records([Path("logs")], []), [])
    assert bool(comparable_curves(groups)) == is_comparable


def test_the_axes_follow_the_users_runs(add):
    add(CHEETAH, 1, [10, 20, 30])
    groups = group_records(read_records([Path("logs")], []), [])
    axes = learning_curves(groups, comparable_curves(groups), {"sac": "C0"}).axes[0]
    assert 300_000 <= axes.get_xlim()[1] < 320_000
    assert axes.get_ylim()[1] < 60


def test_the_aggregate_curve_is_the_interquartile_mean_at_each_share_of_the_frames(add):
    for seed in (1, 2):
        add(CHEETAH, seed, [100 * seed, 300 * seed])
        add(WALKER, seed, [0, 400 + seed, 0, 900])
    (comparison,) = compare(group_records(read_records([Path("logs")], []), []))
    shares, iqm = comparison.curve(comparison.aggregates[0])
    assert shares[[0, -1]].tolist() == [0.5, 1]
    assert iqm.value[[0, -1]] == pytest.approx([(0.2 + 0.401) / 2, (0.6 + 0.9) / 2])


@pytest.mark.slow
def test_a_grid_gives_a_table_for_a_paper_and_a_figure_of_each_key(add, cli):
    scores = {(CHEETAH, 0.9): [100, 110, 120], (CHEETAH, 0.99): [500, 510, 520]}
    scores |= {(WALKER, 0.9): [100, 300, 500], (WALKER, 0.99): [200, 400, 600]}
    for (env, gamma), finals in scores.items():
        for seed, final in enumerate(finals):
            add(env, seed, [0, final], gamma=gamma, _set_by_hand=["gamma"], _label="a_b & 50%")
    cli("report --no-video --no-published")
    lines = Path("report/scores.tex").read_text().splitlines()
    # Student's t for 2 degrees of freedom is 4.303, so the radius is 4.303 * 10 / sqrt(3) = 24.8.
    cheetah = r"$110$ {\scriptsize $[85, 135]$} & $\mathbf{510}$ {\scriptsize $[485, 535]$} \\"
    assert f"{CHEETAH} & {cheetah}" in lines
    assert "mathbf" not in next(line for line in lines if line.startswith(WALKER))
    assert r"\shortstack[r]{a\_b \& 50\%\\gamma=0.9}" in "".join(lines)
    assert "Published" not in Page().text
    for name in ("overview", "grid-1"):
        assert b"/MediaBox [ 0 0 237.6 " in Path(f"report/{name}.pdf").read_bytes()  # 3.3 inches


@pytest.fixture
def three(add):
    for gamma in (0.5, 0.9):
        add(CHEETAH, 1, [1, 100 * gamma], gamma=gamma, _set_by_hand=["gamma"])
    add(CHEETAH, 1, [1, 2], algo="ppo")
    return group_records(read_records([Path("logs")], []), [])


def test_new_names_replace_the_old_ones_in_every_file(three, cli, monkeypatch):
    drawn, set_text = set(), Text.set_text
    monkeypatch.setattr(Text, "set_text", lambda self, x: (drawn.add(str(x)), set_text(self, x)))
    cli(
        "report --no-video --no-published --rename sac Soft --rename",
        Path("sac, gamma=0.9"),
        "Ours",
    )
    assert {row["method"] for row in rows("scores.csv")} == {"Ours", "Soft, gamma=0.5", "ppo"}
    assert {"Ours", "Soft, gamma=0.5", "Soft"} <= drawn
    texts = [Path("report", name).read_text() for name in ("scores.tex", "report.md")]
    for text in (*texts, Page().text, " ".join(drawn)):
        assert "Ours" in text
        assert "sac, " not in text


def test_two_methods_can_swap_their_names(three):
    swapped = renamed(three, [("ppo", "sac, gamma=0.5"), ("sac, gamma=0.5", "ppo")])
    assert [group.records[0].returns[-1] for group in swapped] == [50, 2, 90]


@pytest.mark.parametrize(
    ("new_names", "message"),
    [
        ([("td3", "TD3")], "The methods are 'ppo', 'sac, gamma=0.5', 'sac, gamma=0.9'"),
        ([("sac, gamma=0.5", "ppo")], "would have the same name"),
        ([("ppo", " ")], "one new name"),
        ([("ppo", "A"), ("ppo", "B")], "one new name"),
    ],
)
def test_a_new_name_that_is_unclear_is_refused(three, new_names, message):
    with pytest.raises(ConfigError, match=message):
        renamed(three, new_names)


def test_a_stray_run_does_not_split_the_aggregate(add):
    for env, seed in itertools.product((CHEETAH, WALKER), (1, 2)):
        add(env, seed, [800])
    add(CHEETAH, 1, [100], n_timesteps=7)
    assert aggregates() == {
        ("sac", CHEETAH, WALKER): 0.8,
        ("sac", CHEETAH): 0.8,
        ("sac, n_timesteps=7", CHEETAH): 0.1,
    }


def test_methods_meet_on_the_tasks_that_they_share(add):
    for algo, own, score in (("sac", WALKER, 800), ("ppo", "dmc-finger-spin", 200)):
        add(CHEETAH, 1, [score], algo=algo)
        add(own, 1, [0], algo=algo)
    assert aggregates().items() >= {("sac", CHEETAH): 0.8, ("ppo", CHEETAH): 0.2}.items()


def test_runs_that_are_named_one_by_one_are_grouped_as_in_their_folder(add):
    runs = [add(CHEETAH, seed, [seed * 100], tau=tau) for seed in (1, 2) for tau in (1, 1.0)]
    expected = {("sac, tau=1", CHEETAH): 0.15, ("sac, tau=1.0", CHEETAH): 0.15}
    assert aggregates(*runs) == aggregates() == expected


@pytest.mark.parametrize(
    ("trained", "scored", "expected"),
    [(4000, None, 0.75), (None, 4000, 0.75), (1000, None, 0.6), (200, 1000, 0.6)],
)
def test_the_length_of_the_scored_episodes_decides_the_scale(add, trained, scored, expected):
    lengths = {"episode_length": trained, "eval_env_kwargs": {"episode_length": scored}}
    add(CHEETAH, 1, [0, 800, 600], **lengths)
    assert aggregates() == {("sac", CHEETAH): expected}


@pytest.mark.parametrize(
    "lengths",
    [
        {"env_kwargs": {"episode_length": 4000}},
        {"env_kwargs": {"time_limit": 40}},
        {"eval_env_kwargs": {"env_kwargs": {"episode_length": 4000}}},
        {"env_kwargs": {"episode_length": 1000}, "eval_env_kwargs": {"episode_length": 4000}},
    ],
)
def test_longer_episodes_in_the_tasks_own_arguments_stay_on_the_scale(add, lengths):
    add(CHEETAH, 1, [0, 4000, 3000], **lengths)
    assert aggregates() == {("sac", CHEETAH): 0.75}


@pytest.mark.parametrize(
    ("change", "final", "note"),
    [
        (lambda text: text.rstrip(), [300], ""),
        (lambda text: "\ufeff" + text.replace("\n", "\r\n") + ",,,,\r\n", [300], ""),
        (lambda text: text + "\0" * 140_000 + "\n", [300], "1 damaged"),
        (lambda text: text[:-4], [], "without its final score"),
        (lambda text: text.replace(",", ";"), [], "with commas between them"),
        (lambda text: text + "x" * 140_000, [], "Restore it"),
    ],
)
def test_a_changed_log_gives_the_final_score_or_a_note(add, change, final, note):
    add(WALKER, 1, [1])
    log, notes = add(CHEETAH, 1, [100, 200, 300]) / "evaluations.csv", []
    log.write_text(change(log.read_text()))
    records = read_records([Path("logs")], notes)
    assert [r.returns[-1] for r in records if r.env == CHEETAH and r.is_finished] == final
    if note:
        assert note in "".join(notes)
    else:
        assert notes == []


def test_a_seed_that_was_killed_early_leaves_the_mean_of_the_others(add):
    for seed, returns in enumerate([[10], [20, 100, 500], [30, 300, 700]]):
        add(CHEETAH, seed, returns)
    groups = group_records(read_records([Path("logs")], []), [])
    lines = learning_curves(groups, [], {"sac": "C0"}).axes[0].lines
    assert [20, 200, 600] in [line.get_ydata().tolist() for line in lines]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["paper.html", "paper/report.md", f"paper/curves-{WALKER}.png"])
@pytest.mark.thorough(".png")
def test_a_file_of_the_user_is_replaced_only_when_asked(add, cli, name):
    add(WALKER, 1, [1])
    Path("paper").mkdir()
    for _ in ("with no report there", "as an edit of the report"):
        Path(name).write_text("mine")
        status, _, err = cli("report --no-video -o paper.html", status=2)
        assert status == 2
        assert f"{name} exists" in err
        assert Path(name).read_text() == "mine"
        cli("report --no-video -o paper.html --overwrite")
        assert Path(name).read_bytes() != b"mine"
    status, _, err = cli("report --overwrite -o", f"{name}/report", status=2)
    assert status == 2
    assert "in the way" in err


@pytest.mark.slow
def test_a_report_deletes_only_the_figures_that_an_earlier_one_left_as_they_are(add, cli):
    add(CHEETAH, 1, [1])
    walker = add(WALKER, 1, [1])
    cli("report --no-video")
    mine = {"curves-mine.png", f"curves-{WALKER}.pdf"}
    for name in mine:
        Path("report", name).write_text("mine")
    shutil.rmtree(walker)
    Path("empty").mkdir()
    status, _, err = cli("report logs empty --no-video")
    assert status == 0
    assert "empty holds no run" in err
    curves = {path.name for path in Path("report").glob("curves-*")}
    assert curves == {*mine, f"curves-{CHEETAH}.png", f"curves-{CHEETAH}.pdf"}


@pytest.mark.slow
def test_a_report_without_checksums_is_replaced_only_when_asked(add, cli):
    add(CHEETAH, 1, [1])
    cli("report --no-video")
    Path("report/.report-checksums").unlink()
    add(CHEETAH, 2, [1])
    assert "--overwrite" in cli("report --no-video", status=2)[2]
    cli("report --no-video --overwrite")
    assert len(rows("scores.csv")) == 2


def test_names_and_values_stay_text_in_every_file(add, cli):
    nasty = r'=<script>alert("$\x$")</script>|[a](b) {{7*7}}'
    add(f"{nasty}/../../x", 1, [1, 2], algo="=sac", note=nasty)
    add(f"{nasty}/../../x", 1, [1, 3], algo="=sac", note="<img src=x>")
    cli("report --no-video")
    page, markdown = Page(), Path("report/report.md").read_text()
    assert nasty in page.cells
    assert "script" not in page.tags
    assert "x" not in page.sources
    assert "alert" in markdown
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
    status, _, err = cli("report nowhere", status=2)
    assert status == 2
    assert "not a folder" in err
    shutil.rmtree(add(CHEETAH, 1, [1]))
    add(CHEETAH, 1, [])
    status, _, err = cli("report", status=2)
    assert status == 2
    assert "has no evaluation" in err
    assert not Path("report").exists()


def test_latex_keeps_the_letters_of_a_label(add, cli):
    add(CHEETAH, 1, [1], _label="\u03bb \u039b Erd\u0151s \u732b")
    cli("report --no-video")
    written = Path("report/scores.tex").read_text(encoding="utf-8")
    assert "$\\lambda$ $\\Lambda$ Erd\\H{o}s \\othersign{\u732b}{732B}" in written


def test_only_the_published_curves_that_are_drawn_are_credited(add, cli):
    add(CHEETAH, 1, [-5000, -4990])
    (next(Path("logs").rglob("evaluations.csv"))).write_text(
        "timesteps,frames,wall_seconds,mean_return,std_return\n1,1,1,-5000,0\n2,2,2,-4990,0\n"
    )
    cli("report --no-video")
    assert "Published" not in Page().text


@pytest.mark.parametrize(
    "facts", [{"_conventions": {"valid_start": False}}, {"_extended_from": [1]}], ids=str
)
def test_a_run_with_another_history_is_no_seed_of_a_fresh_one(add, facts):
    add(CHEETAH, 1, [1])
    add(CHEETAH, 2, [1], **facts)
    assert len(group_records(read_records([Path("logs")], []), [])) == 2


@pytest.mark.parametrize("key", ["teacher", "demonstrations"])
def test_the_page_names_a_file_from_the_current_folder(add, cli, key):
    files = [Path("old/a"), Path("new/a")]
    for seed, file in enumerate(files):
        add(CHEETAH, seed, [1], _set_by_hand=[key], **{key: str(file.absolute())})
    cli("report --no-video")
    assert set(map(str, files)) <= set(Page().cells)
    assert str(Path.cwd()) not in Page().text
