import copy
import functools
import logging
import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import torch

from sb3_mujoco import processes
from sb3_mujoco.cli import main
from sb3_mujoco.envs.rendering.opengl import OFF, select_opengl
from sb3_mujoco.machine import release_unused_memory, resident_bytes
from tests import forks
from tests.support import missing
from tests.user_code import Hook

select_opengl()  # Test modules import dm_control as their independent truth.
torch.set_num_threads(1)
processes.collect_garbage_less_often()
os.fsync = os.fstat  # No test cuts the power, and waiting for the disk took a tenth of their time.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Some tests give their processes another home, and those need not compile again.
os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))

BYTES_IN_USE = pytest.StashKey[int]()


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True, scope="session")
def _each_model_is_compiled_once():
    """Compiling its sky takes a third of a short run's time. Each env still gets its own copy."""
    import mujoco

    def load(xml, assets=None):
        return copy.copy(compiled(xml, tuple((assets or {}).items())))

    original = mujoco.MjModel.from_xml_string
    compiled = functools.lru_cache(8)(lambda xml, assets: original(xml, dict(assets)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mujoco.MjModel, "from_xml_string", staticmethod(load))
        yield


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _processes_are_forked(request, monkeypatch):
    if sys.platform == "linux" and not request.node.get_closest_marker("fresh"):
        monkeypatch.setattr(processes, "start_child", forks.start_child)


@pytest.fixture
def cli(capsys):
    """Runs `sb3-mujoco WORDS...` in this process. Text is split at spaces, and paths are not.

    The command must exit with `status`, so that no test can pass on the output of a failure.
    """

    def run(*parts, status=0):
        words = [w for p in parts for w in (p.split() if isinstance(p, str) else [str(p)])]
        capsys.readouterr()
        try:
            actual = main(words)
        except SystemExit as stop:
            actual = stop.code
        out, err = capsys.readouterr()
        assert actual == status, f"{' '.join(words)}\n{out}{err}"
        return Outcome(actual, out, err)

    return run


@pytest.fixture
def messages(caplog):
    """A function that gives all that the package has logged, but that it compiles."""
    caplog.set_level(logging.INFO, logger="sb3_mujoco")
    return lambda: [
        record.getMessage()
        for record in caplog.records
        if record.name.startswith("sb3_mujoco")
        and not record.msg.startswith("Compiling the networks")
    ]


@pytest.fixture
def hook(monkeypatch):
    """Sets what the callback `HOOK` does at every step; with no argument, nothing."""
    return lambda action=lambda model: None: monkeypatch.setattr(Hook, "action", action)


@pytest.fixture
def own_modules(tmp_path, monkeypatch):
    """Forgets the modules that the test writes and imports, so that their names are free again."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Without this, the models and envs of past tests pile up to many gigabytes."""
    stash = item.config.stash
    result = yield
    if resident_bytes() > stash.setdefault(BYTES_IN_USE, resident_bytes()) + 500_000_000:
        release_unused_memory()
        stash[BYTES_IN_USE] = resident_bytes()
    return result


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="one case of each test that is fast")
    parser.addoption("--thorough", action="store_true", help="also the tests marked as thorough")


def is_thorough(item):
    mark, case = item.get_closest_marker("thorough"), item.name.partition("[")[2]
    return mark is not None and any(text in case for text in mark.args)


def pytest_collection_modifyitems(config, items):
    """A thorough case is skipped, and not deselected, so that the summary counts it."""
    if config.getoption("--quick"):
        firsts = {}
        for item in items:
            if not (is_thorough(item) or any(map(item.get_closest_marker, ("slow", "gl")))):
                firsts.setdefault(item.nodeid.partition("[")[0], item)
        items[:] = firsts.values()
    elif not config.getoption("--thorough"):
        for item in filter(is_thorough, items):
            item.add_marker(pytest.mark.skip("only `make test-all` runs it"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gl") and select_opengl() == OFF:
        missing("OpenGL (see `sb3-mujoco doctor`)")
