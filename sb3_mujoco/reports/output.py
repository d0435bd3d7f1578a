"""Writing a report's files over those of an earlier report, and over nothing else."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from sb3_mujoco.errors import InputError
from sb3_mujoco.runs.files import checksum, read_checksums, remove, to_checksums, write_file

_LISTING = ".report-checksums"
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

    def check(self, names: Iterable[str], *, overwrite: bool) -> None:
        """Refuse to write the page, or files of these names, where something would be lost."""
        targets = [self.folder / name for name in names]
        obstacles = [path for path in (self.folder, *self.folder.parents) if path.is_file()]
        obstacles += [path for path in (self.page, *targets) if path.is_dir()]
        if obstacles:
            raise InputError(f"{obstacles[0]} is in the way. Choose another name with -o.")
        if not overwrite and (at_risk := self._at_risk(targets)):
            raise InputError(
                f"{at_risk[0]} exists, and is not as a report wrote it. "
                "Choose another name with -o, or add --overwrite."
            )

    def write(self, html: bytes, files: Mapping[str, bytes]) -> None:
        stale = [path for path in self._untouched() if path.name not in files]
        for name, content in {**files, _LISTING: to_checksums(files)}.items():
            write_file(self.folder / name, content)
        write_file(self.page, html)
        for path in stale:
            remove(path)

    def _untouched(self) -> list[Path]:
        """The files of an earlier report that nobody has changed since."""
        listing = self.folder / _LISTING
        sums = read_checksums(listing) if listing.is_file() else {}
        listed = [path for path in self.folder.glob("*") if path.name in sums and path.is_file()]
        return [path for path in listed if checksum(path.read_bytes()) == sums[path.name]]

    def _at_risk(self, targets: Iterable[Path]) -> list[Path]:
        if self.page.exists() and _SIGN_OF_OUR_PAGE not in self.page.read_bytes():
            return [self.page]
        untouched = self._untouched()
        return [path for path in targets if path.exists() and path not in untouched]
