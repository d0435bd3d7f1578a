"""Letting RL Zoo train and replay, and comparing an agent with its replay."""

import json

import numpy as np

from tests.support import python


def in_zoo(*lines, cwd=None):
    """For each `enjoy` among the command lines, its (raw observation, action, done) steps."""
    out, _ = python("-m", "tests.zoo.in_zoo", *lines, cwd=cwd)
    return json.loads(out.splitlines()[-1])


def assert_same_actions(agent, steps, tolerance):
    state = None
    for observation, action, done in steps:
        ours, state = agent.predict(np.array(observation, np.float32), state)
        np.testing.assert_allclose(ours, action, atol=tolerance, rtol=0)
        state = None if done else state
    assert any(done for *_, done in steps[:-1])
    assert np.ptp([action for _, action, _ in steps]) > 1e-3
