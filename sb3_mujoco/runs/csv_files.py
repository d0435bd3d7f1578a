"""CSV logs that are appended to, gain columns when needed, and can be cut back to a row."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from sb3_mujoco.errors import RunError
from sb3_mujoco.runs.files import sync, write_file, writing

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def read_table(path: Path) -> list[dict[str, str]]:
    """The rows of a log, without blank ones and without a last one that is still being written."""
    if not path.exists():
        return []
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    text = re.sub("\0+", "\N{REPLACEMENT CHARACTER}", text)  # A power cut can leave blocks of them.
    try:
        rows = list(csv.DictReader(io.StringIO(text)))
    except csv.Error as error:
        raise RunError(f"{path} is damaged ({error}). Restore it from a copy.") from None
    if rows and not text.endswith("\n") and not [*rows[-1].values()][-1]:
        rows.pop()
    return [row for row in rows if any(row.values())]


def to_csv(rows: Sequence[Mapping[str, object]]) -> bytes:
    """A whole CSV file. Its columns are the first row's."""
    lines = [list(rows[0]), *(row.values() for row in rows)] if rows else []
    return _encode([list(map(_as_text, line)) for line in lines])


class Table:
    """A CSV log. It keeps the first `keep_rows` rows that the file has, and drops the rest."""

    def __init__(self, path: Path, columns: Iterable[str] = (), keep_rows: int = 0) -> None:
        self._path = path
        rows = read_table(path)[:keep_rows]
        self._columns = list(rows[0] if rows else columns)
        self.n_rows = len(rows)
        self._rewrite(rows)

    def append(self, row: Mapping[str, object]) -> None:
        cells = {_as_text(key): _as_text(value) for key, value in row.items()}
        self._start_anew_if_gone()
        if new := [key for key in cells if key not in self._columns]:
            self._columns += new
            self._rewrite(read_table(self._path))
        with writing(self._path), self._path.open("ab") as file:
            file.write(_encode([[cells.get(key, "") for key in self._columns]]))
        self.n_rows += 1

    def sync(self) -> None:
        self._start_anew_if_gone()
        with writing(self._path):
            sync(self._path)

    def _start_anew_if_gone(self) -> None:
        if not self._path.exists():
            self.n_rows = 0
            self._rewrite([])

    def _rewrite(self, rows: list[dict[str, str]]) -> None:
        body = [[row.get(key, "") for key in self._columns] for row in rows]
        write_file(self._path, _encode([self._columns, *body]) if self._columns else b"")


def _as_text(value: object) -> str:
    """A spreadsheet would run text such as `=cmd()` as a formula."""
    return (
        f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else str(value)
    )


def _encode(rows: list[list[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode(errors="replace")
