"""What only a GPU can show. Without one, these tests are skipped."""

from functools import partial

import numpy as np
import pytest
import torch

import sb3_mujoco as sm
from tests.support import assert_equal, stored, tiny
from tests.training.test_resume import check_exact

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
ALGORITHMS = ["sac", "td3", "ddpg", "tqc", "crossq", "ppo", "xqc", "flashsac"]


@pytest.mark.parametrize("device", ["cuda", "cpu"])
@pytest.mark.parametrize("algo", ALGORITHMS)
def test_what_a_gpu_trained_replays_anywhere(algo, device):
    run = sm.train(tiny(algo, "Hopper-v5", device="cuda", normalize=True))
    assert run.metadata["update"] == "cuda_graph"
    scores = sm.load_agent(run, device=device).evaluate()
    assert scores.mean_return == pytest.approx(run.evaluations[-1]["mean_return"], rel=1e-3)


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_a_graph_learns_what_the_same_steps_learn_unrecorded(algo):
    def weights(kind):
        config = tiny(algo, "Hopper-v5", device="cuda", learning_rate="lin_1e-3", update_kind=kind)
        return stored(sm.train(config))["policy.pth"]

    close = partial(np.testing.assert_allclose, atol=1e-5)
    assert_equal(weights("cuda_graph"), weights("eager"), compare=close)


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_a_resume_is_exact(algo, hook):
    check_exact(hook, algo, "Hopper-v5", device="cuda", n_envs=2)
