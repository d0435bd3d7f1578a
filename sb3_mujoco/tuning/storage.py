"""Where a study's trials are kept: a journal file, or a database."""

import contextlib
import logging
import re
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import optuna
import sqlalchemy
from optuna.storages import BaseStorage, JournalStorage, RDBStorage

from sb3_mujoco.config.extras import require_extra
from sb3_mujoco.config.passwords import PASSWORD, without_passwords
from sb3_mujoco.config.paths import to_path
from sb3_mujoco.errors import InputError, StorageError
from sb3_mujoco.runs.lock import hold
from sb3_mujoco.tuning.journal import Journal

logger = logging.getLogger(__name__)

JOURNAL = "journal.log"
#: How long a database that has answered before may be away. Trials count as lost after longer.
SECONDS_OF_PATIENCE = 60
_BAD_ADDRESS = (
    "--storage is neither a file nor of the form postgresql://user:password@host:port/name."
)
_LOCK_KEY = zlib.crc32(b"sb3_mujoco")


@dataclass(frozen=True)
class Storage:
    """A study's address. It goes to workers, and never into a file or a message."""

    name: str
    folder: Path
    url: str | None = field(default=None, repr=False)
    #: Whether it has answered before, so that a refusal is an outage and not a wrong address.
    is_known: bool = False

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
            yield JournalStorage(Journal(to_path(str(self))))
            return
        with self._database_errors():
            with self.exclusive():  # Two processes must not create the tables at once.
                database = RDBStorage(self._driver_url(), engine_kwargs={"pool_pre_ping": True})
            _make_patient(database.engine)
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
                if self.is_known:
                    _make_patient(engine)
                with engine.begin() as connection:
                    connection.execute(
                        sqlalchemy.text(f"SELECT pg_advisory_xact_lock({_LOCK_KEY})")
                    )
                    yield
            return
        with hold(self.folder / ".trials.lock"):
            yield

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


def _make_patient(engine: sqlalchemy.Engine) -> None:
    """From now on, it tries to connect again and again."""

    @sqlalchemy.event.listens_for(engine, "do_connect")
    def connect(dialect: Any, _: object, args: list[object], kwargs: dict[str, object]) -> object:
        deadline, has_warned = time.monotonic() + SECONDS_OF_PATIENCE, False
        while True:
            try:
                return dialect.connect(*args, **kwargs)
            except dialect.loaded_dbapi.OperationalError:
                if time.monotonic() > deadline:
                    raise
                if not has_warned:
                    has_warned = True
                    logger.warning("The storage is away. Trying for %d s.", SECONDS_OF_PATIENCE)
                time.sleep(1)
