"""The manual's examples work, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from tests.support import ROOT, python

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text())


@pytest.mark.parametrize("name", ["python.md", "migrating.md"])
def test_the_python_examples_run(name):
    examples = blocks(ROOT / "docs" / name, "python")
    assert examples
    python("-c", "\n".join(examples))


def test_the_yaml_examples_resolve(cli):
    for example in (example for page in PAGES for example in blocks(page, "yaml")):
        Path("example.yml").write_text(example)
        command = "tune" if "search:" in example else "train"
        status, _, err = cli(
            command, "--algo ppo --env cheetah-run --conf-file example.yml --dry-run"
        )
        assert status == 0, err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert heading in [title.lower().replace(" ", "-") for title in titles]
