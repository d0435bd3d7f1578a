"""RL Zoo is the truth here. It patches Gymnasium on import, so it runs in other processes."""

import importlib.util
from pathlib import Path

import pytest

from tests.support import needs


@pytest.fixture(scope="session")
def zoo():
    """The installed package's folder."""
    needs("rl_zoo3")
    return Path(importlib.util.find_spec("rl_zoo3").origin).parent
