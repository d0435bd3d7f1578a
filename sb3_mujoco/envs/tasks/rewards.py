"""Small terms of which rewards are made. Each gives one number for each simulation.

    weights = {"speed": 1.0, "tilt": -5.0}

    def reward(self, sim):
        speed = sm.rewards.closeness(sim.qvel[:, 0] - 1, 0.3)
        tilt = sm.rewards.tilt(sim.body("torso").xmat)
        return sm.rewards.weighted({"speed": speed, "tilt": tilt}, self.weights)

All but `closeness` are costs, which are 0 at best.
"""

from collections.abc import Mapping

import numpy as np

from sb3_mujoco.errors import ConfigError, suggestion


def weighted(
    terms: Mapping[str, np.ndarray], weights: Mapping[str, float]
) -> dict[str, np.ndarray]:
    """A term without a weight has 1. A weight without a term is taken for a mistake."""
    for name in weights.keys() - terms.keys():
        raise ConfigError(f"there is a weight for '{name}', and no term.{suggestion(name, terms)}")
    return {name: weights.get(name, 1.0) * term for name, term in terms.items()}


def closeness(errors: np.ndarray, scale: float) -> np.ndarray:
    """1 without an error, and 0.37 at an error of `scale`."""
    return np.exp(abs(errors) / -scale)


def squares(values: np.ndarray) -> np.ndarray:
    """Their mean. It suits a change of the actions, torques, or the distance from a pose."""
    rows = values.reshape(len(values), -1)
    return np.vecdot(rows, rows) / rows.shape[1]


def tilt(xmat: np.ndarray) -> np.ndarray:
    """The squared sine of the angle from upright, of one body or site, or the mean of several."""
    return 2 * squares(xmat[..., 6:8])


def beyond(values: np.ndarray, low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
    """The sum of the distances by which they lie outside their limits."""
    outside = np.maximum(np.maximum(low - values, values - high), 0)
    return outside.reshape(len(values), -1).sum(axis=1)


def slip(velocities: np.ndarray, touching: np.ndarray) -> np.ndarray:
    """The mean speed along the ground of the feet that touch it. Both have an entry for each."""
    speeds = np.hypot(velocities[..., 0], velocities[..., 1]) * touching
    return speeds.sum(axis=1) / np.maximum(touching.sum(axis=1), 1)
