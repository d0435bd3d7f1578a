"""Writing a report's files over those of an earlier report, and over nothing else."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sb3_mujoco.errors import InputError
from sb3_mujoco.runs.files import remove, write_file

_TEXTS = ("report.md", "scores.csv", "curves.csv", "aggregates.csv")
_FIGURE = re.compile(r"((?:curves|aggregate)-[\w.-]+)\.(?:png|pdf)")
_SIGN_OF_OUR_PAGE = b"<title>Report on "


@dataclass(frozen=True)
class Output:
    """The HTML `page` needs no other file. The figures, CSV files and Markdown go to `folder`."""

    page: Path
    folder: Path

    @classmethod
    def at(cls, path: Path) -> "Output":
        """`path` is the folder, or the page if it is named like one."""
        if path.suffix.lower() in (".html", ".htm"):
            return cls(path, path.with_suffix(""))
        return cls(path / "report.html", path)

    def check(self, *, overwrite: bool) -> None:
        files = [path for path in (self.folder, *self.folder.parents) if path.is_file()]
        if files or self.page.is_dir():
            raise InputError(
                f"{[*files, self.page][0]} is in the way. Choose another name with -o."
            )
        if not overwrite and (others := self._files_at_risk()):
            raise InputError(
                f"{others[0]} exists, and is not part of a report. "
                "Choose another name with -o, or add --overwrite."
            )

    def write(self, html: bytes, files: Mapping[str, bytes]) -> None:
        stale = self._earlier_files() - files.keys()
        for name, content in files.items():
            write_file(self.folder / name, content)
        write_file(self.page, html)
        for name in stale:
            remove(self.folder / name)

    def _earlier_files(self) -> set[str]:
        """A report is known by having all the texts, and its Markdown names its figures."""
        if not all((self.folder / name).is_file() for name in _TEXTS):
            return set()
        stems = _FIGURE.findall((self.folder / "report.md").read_text("utf-8", "replace"))
        return {*_TEXTS, *(f"{stem}.{kind}" for stem in stems for kind in ("png", "pdf"))}

    def _files_at_risk(self) -> list[Path]:
        present = [] if self._earlier_files() else sorted(self.folder.glob("*"))
        others = [path for path in present if path.name in _TEXTS or _FIGURE.fullmatch(path.name)]
        if self.page.exists() and _SIGN_OF_OUR_PAGE not in self.page.read_bytes():
            others.append(self.page)
        return others
