"""Print pip constraints that hold each dependency of pyproject.toml to its lower bound."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))
for dependency in project["project"]["dependencies"]:
    print(re.sub(r">=([\d.]+)[^;]*", r"==\1", dependency, count=1))
