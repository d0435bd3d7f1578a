import json

import numpy as np
import pytest

import sb3_mujoco as sm
from tests.support import python, tiny

pytestmark = pytest.mark.slow
CLASSES = {
    **{name: f"stable_baselines3.{name.upper()}" for name in ("sac", "td3", "ddpg", "ppo")},
    "tqc": "sb3_contrib.TQC",
}
WITHOUT_THE_PACKAGE = """
import json, pydoc, sys
sys.modules["sb3_mujoco"] = None  # Importing it now fails.
import gymnasium, numpy as np
for name, path in json.loads(sys.argv[1]):
    model = pydoc.locate(name).load(path, gymnasium.make("InvertedPendulum-v5"))
    print(model.predict(np.full(4, 0.5), deterministic=True)[0].item())
    model.learn(64)
"""


def test_stock_sb3_loads_our_models_and_learns_on():
    changes = {"learning_rate": "lin_1e-3", "n_timesteps": 64}
    runs = [sm.train(tiny(algo, "InvertedPendulum-v5", **changes)) for algo in CLASSES]
    files = [str(run.path / "checkpoints/64/model.zip") for run in runs]
    pairs = json.dumps(list(zip(CLASSES.values(), files, strict=True)))
    out, err = python("-c", WITHOUT_THE_PACKAGE, pairs)
    ours = [
        sm.load_agent(run).model.predict(np.full(4, 0.5), deterministic=True)[0] for run in runs
    ]
    np.testing.assert_allclose(np.array(out.split(), float), np.ravel(ours), atol=1e-6)
    assert err == ""
