"""Where a study's trials are kept: a journal file, or a database."""

import contextlib
import fcntl
import re
import zlib
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO
from urllib.parse import quote, unquote

import optuna
import sqlalchemy
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend
from optuna.storages.journal._file import BaseJournalFileLock

from sb3_mujoco.config.extras import require_extra
from sb3_mujoco.config.passwords import PASSWORD, without_passwords
from sb3_mujoco.errors import InputError, RunError, StorageError
from sb3_mujoco.runs.files import writing

JOURNAL = "journal.log"
_JOURNAL_START = b'{"op_code"'
_BAD_ADDRESS = (
    "--storage is neither a file nor of the form postgresql://user:password@host:port/name."
)
_LOCK_KEY = zlib.crc32(b"sb3_mujoco")


class _FileLock(BaseJournalFileLock):
    """Unlike Optuna's own locks, it ends with a process that is killed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: IO[bytes] | None = None

    def acquire(self) -> bool:
        with writing(self._path):
            self._file = self._path.open("ab")
            fcntl.flock(self._file, fcntl.LOCK_EX)
        return True

    def release(self) -> None:
        if self._file is not None:
            self._file.close()


class _JournalLock(_FileLock):
    """Also drops the half line that a full disk can leave, which the next would make unreadable."""

    def acquire(self) -> bool:
        super().acquire()
        with self._path.open("r+b") as journal:
            journal.seek(max(0, self._path.stat().st_size - 1))
            if journal.read() not in (b"", b"\n"):
                journal.truncate(self._path.read_bytes().rfind(b"\n") + 1)
        return True


class _Journal(JournalFileBackend):
    """Optuna's journal, which says what is wrong with its file, and changes no other file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            super().__init__(str(path), _JournalLock(path))
            with path.open("rb") as file:
                start = file.read(len(_JOURNAL_START))
        if not _JOURNAL_START.startswith(start):
            raise InputError(
                f"{path} is not an Optuna journal. For SQLite, write sqlite:///{path}."
            )

    def read_logs(self, log_number_from: int) -> Generator[dict[str, object], None, None]:
        try:
            yield from super().read_logs(log_number_from)
        except ValueError as error:
            raise RunError(
                f"{self._path} has a damaged line ({error}). Delete that line."
            ) from None

    def append_logs(self, logs: list[dict[str, object]]) -> None:
        with writing(self._path):
            super().append_logs(logs)


@dataclass(frozen=True)
class Storage:
    """A study's address. It goes to workers, and never into a file or a message."""

    name: str
    folder: Path
    url: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        """The address is not repeated, since it is not clear which part of it is a password."""
        if self.is_database:
            try:
                sqlalchemy.make_url(self._driver_url())
            except (ValueError, sqlalchemy.exc.ArgumentError):
                raise InputError(_BAD_ADDRESS) from None
        elif re.search("@|password=|^(postgres(ql)?|sqlite|mysql):", self.url or ""):
            raise InputError(_BAD_ADDRESS)

    def __str__(self) -> str:
        return without_passwords(self.url or str(self.folder / JOURNAL))

    @property
    def is_database(self) -> bool:
        return "://" in (self.url or "")

    @property
    def is_postgres(self) -> bool:
        return self.is_database and str(self.url).startswith("postgres")

    @contextlib.contextmanager
    def connect(self) -> Iterator[BaseStorage]:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        if not self.is_database:
            yield JournalStorage(_Journal(Path(str(self)).expanduser()))
            return
        with self._database_errors():
            with self.exclusive():  # Two processes must not create the tables at once.
                database = RDBStorage(self._driver_url(), engine_kwargs={"pool_pre_ping": True})
            try:
                yield database
            finally:
                database.remove_session()
                database.engine.dispose()

    @contextlib.contextmanager
    def exclusive(self) -> Iterator[None]:
        """Only one process at a time is inside this block, on whichever machine it runs."""
        if self.is_postgres:
            with self._database_errors():
                engine = sqlalchemy.create_engine(self._driver_url(), poolclass=sqlalchemy.NullPool)
                with engine.begin() as connection:
                    connection.execute(
                        sqlalchemy.text(f"SELECT pg_advisory_xact_lock({_LOCK_KEY})")
                    )
                    yield
            return
        with writing(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
        lock = _FileLock(self.folder / ".trials.lock")
        lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _driver_url(self) -> str:
        url = str(self.url)
        if self.is_postgres:
            require_extra("postgres")
            url = re.sub(r"^postgres(ql)?://", "postgresql+psycopg://", url)
        # An @ in a password would make the rest of it a host's name, which errors repeat.
        return PASSWORD.sub(lambda found: found[1] + quote(unquote(found[2]), safe=""), url)

    @contextlib.contextmanager
    def _database_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlalchemy.exc.ArgumentError, ImportError) as error:
            raise InputError(f"Cannot use the storage {self}: {self._scrub(error)}") from None
        except (sqlalchemy.exc.SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
            is_unreachable = isinstance(error, sqlalchemy.exc.OperationalError)
            kind = InputError if is_unreachable else StorageError
            raise kind(
                f"The storage {self} failed: {self._scrub(error)} Check --storage."
            ) from None

    def _scrub(self, error: Exception) -> str:
        return without_passwords(str(getattr(error, "orig", error)).strip().partition("\n")[0])
