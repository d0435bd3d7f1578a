"""How high the feet are, and how they slip."""

from dataclasses import dataclass

import numpy as np

from sb3_mujoco.envs.batch.simulations import Simulations
from sb3_mujoco.envs.tasks import rewards
from sb3_mujoco.envs.tasks.locomotion.robot import Robot

_TOUCHING = 0.002  # as a share of the robot's size


@dataclass(init=False, eq=False)  # so that a run saves it
class Feet:
    """Each array has a row for each simulation, and in it an entry for each foot."""

    def __init__(self, robot: Robot, sites: list[int], count: int) -> None:
        self._sites, self._margin = sites, _TOUCHING * robot.size
        self._radii = np.array([sole.radius for sole in robot.soles])
        self.places = np.zeros((count, len(sites), 3))
        #: The world's z, as each foot sees it.
        self.ups = np.zeros_like(self.places)
        #: Of the ground under each, and of each above that.
        self.ground, self.heights = np.zeros((2, count, len(sites)))
        #: In m/s, with one number for each simulation. A round foot that rolls does not slip.
        self.slip = np.zeros(count)

    def start(self, sim: Simulations, index: int, ground: np.ndarray) -> float:
        """Gives the height by which the robot must rise, for its lowest foot to stand."""
        places = sim.site_xpos[index, self._sites]
        heights = places[:, 2] - self._radii - ground
        rise = -heights.min()
        self.places[index], self.ups[index] = places, sim.site_xmat[index, self._sites, 6:]
        self.places[index, :, 2] += rise
        self.ground[index], self.heights[index] = ground, heights + rise
        return float(rise)

    def follow(self, sim: Simulations, ground: np.ndarray, seconds: float) -> None:
        places = sim.site_xpos[:, self._sites]
        turns = sim.site_xmat[:, self._sites].reshape(*places.shape, 3)
        heights = places[..., 2] - self._radii - ground
        moves = places - self.places - self._radii[:, None] * np.matvec(turns, self.ups)
        self.slip = rewards.slip(moves / seconds, np.maximum(heights, self.heights) < self._margin)
        self.places, self.ups, self.ground, self.heights = (
            places,
            turns[:, :, 2].copy(),
            ground,
            heights,
        )
