"""Uneven ground: square patches of stairs, slopes and rough ground, on the floor.

Each kind of piece is one mocap body. A lower level sinks them into the floor, so every simulation
has a level of its own in one shared model.
"""

import itertools
import math

import mujoco
import numpy as np
from scipy.ndimage import map_coordinates

from sb3_mujoco.envs.tasks.locomotion.scene import GROUND
from sb3_mujoco.envs.tasks.locomotion.symmetry import Mirror
from sb3_mujoco.errors import ConfigError

#: The patches of each terrain, which take turns.
KINDS = {
    "flat": (),
    "rough": ("rough",),
    "slopes": ("slopes",),
    "stairs": ("stairs",),
    "mixed": ("stairs", "rough", "stairs", "slopes"),
}
#: The points of the height scan: ahead of the trunk and to its left, in sizes of the robot.
SCAN = np.array(list(itertools.product(np.linspace(-1.6, 1.6, 9), np.linspace(-1.1, 1.1, 5))))
SCAN_MIRROR = Mirror(np.arange(len(SCAN)).reshape(9, 5)[:, ::-1].ravel(), np.ones(len(SCAN), int))
_TREAD = 0.3  # metres, unless the robot is very small
_PATCHES, _STEPS, _BUMPS = 7, 4, 21  # along a side of the ground, up a stair, and along a patch
#: In treads: a patch's side, and half that of its level top.
_SIDE, _HALF_TOP = 10, 1.5
_CELLS_IN_A_TREAD = 20
_COLORS = {"stairs": (0.62, 0.56, 0.48), "slopes": (0.45, 0.55, 0.42), "rough": (0.5, 0.45, 0.4)}


class Terrain:
    """:param rise: of a stair at the top level. Slopes rise as steeply, and bumps are lower."""

    is_saved_elsewhere = True

    def __init__(self, kind: str, rise: float, size: float, floor: float) -> None:
        if str(kind) not in KINDS:
            raise ConfigError(f"terrain: expected one of {', '.join(KINDS)}, got {kind!r}.")
        self._rise, self._tread, self._floor = rise, min(_TREAD, 1.5 * size), floor
        self.side, half = _SIDE * self._tread, _PATCHES // 2
        places = itertools.product(range(-half, half + 1), repeat=2) if KINDS[kind] else ()
        self._patches = {(x, y): KINDS[kind][(x + 2 * y) % len(KINDS[kind])] for x, y in places}
        self._bumps = np.pad(np.random.default_rng(0).random((_BUMPS - 2, _BUMPS - 2)), 1)
        #: How high each mocap body reaches.
        self._tops = {f"stairs_{step}": (step + 1) * rise for step in range(_STEPS)}
        self._tops |= {"slopes": (_SIDE / 2 - _HALF_TOP) * rise, "rough": 0.7 * rise}
        used = self._patches.values()
        self._tops = {x: top for x, top in self._tops.items() if x.partition("_")[0] in used}
        self._grid = self._sampled()

    def add_to(self, spec: mujoco.MjSpec, share: float = 1) -> None:
        if "slopes" in self._tops:
            rings = (_SIDE / 2, 0), (_HALF_TOP, self._tops["slopes"])
            signs = list(itertools.product((-self._tread, self._tread), repeat=2))
            corners = [(x * half, y * half, z) for half, z in rings for x, y in signs]
            spec.add_mesh(name="terrain_slopes", uservert=np.ravel(corners))
        if "rough" in self._tops:
            field = spec.add_hfield(name="terrain_rough", nrow=_BUMPS, ncol=_BUMPS)
            field.size = [self.side / 2, self.side / 2, self._tops["rough"], self._rise]
            field.userdata = self._bumps.ravel()
        for name in self._tops:
            body = spec.worldbody.add_body(name=f"terrain_{name}", mocap=True)
            body.pos[2], kind = self._base(name, share), name.partition("_")[0]
            for place in (place for place, own in self._patches.items() if own == kind):
                self._add_piece(body, name, self.side * np.array([*place, 0]))

    def _add_piece(self, body: mujoco.MjsBody, name: str, place: np.ndarray) -> None:
        kind, _, step = name.partition("_")
        geom = body.add_geom(pos=place, contype=GROUND, conaffinity=0, condim=3, group=0)
        geom.material, geom.rgba = "", [*np.multiply(_COLORS[kind], 1 + int(step or 0) / 9), 1]
        if step:
            half = (_HALF_TOP + _STEPS - 1 - int(step)) * self._tread
            geom.type, geom.size = mujoco.mjtGeom.mjGEOM_BOX, [half, half, self._tops[name]]
        elif kind == "slopes":
            geom.type, geom.meshname = mujoco.mjtGeom.mjGEOM_MESH, "terrain_slopes"
        else:
            geom.type, geom.hfieldname = mujoco.mjtGeom.mjGEOM_HFIELD, "terrain_rough"

    def set_difficulty(self, model: mujoco.MjModel, mocap_pos: np.ndarray, share: float) -> None:
        for name in self._tops:
            mocap_pos[model.body(f"terrain_{name}").mocapid[0], 2] = self._base(name, share)

    def _base(self, name: str, share: float) -> float:
        """The height of a mocap body, at this share of the top level."""
        return self._floor - self._tops[name] * (1 - share if share else 1.1)

    def _sampled(self) -> np.ndarray:
        """[x, y, 2]: the height at the top level, and the top of the piece that has it."""
        cells = _SIDE * _CELLS_IN_A_TREAD
        along = (np.arange(cells) + 0.5) / cells
        x, y = np.meshgrid(along, along, indexing="ij")
        inside = _SIDE * (0.5 - np.maximum(abs(x - 0.5), abs(y - 0.5)))  # treads from the edge
        rim = _SIDE / 2 - _HALF_TOP
        stairs = self._rise * np.ceil(inside - rim + _STEPS - 1).clip(0, _STEPS)
        bumps = map_coordinates(
            self._bumps / self._bumps.max(), (_BUMPS - 1) * np.array([y, x]), order=1
        )
        rough = self._tops.get("rough", 0)
        patches = {
            "stairs": (stairs, stairs),
            "slopes": (self._rise * inside.clip(0, rim), self._rise * rim),
            "rough": (rough * bumps, rough),
        }
        grid = np.zeros((_PATCHES, cells, _PATCHES, cells, 2) if self._patches else (1,) * 5, "f4")
        for (row, column), kind in self._patches.items():
            layers = np.stack(np.broadcast_arrays(*patches[kind]), axis=-1)
            grid[row + _PATCHES // 2, :, column + _PATCHES // 2] = layers
        side = grid.shape[0] * grid.shape[1]
        return np.pad(grid.reshape(side, side, -1), [(1, 1), (1, 1), (0, 0)])

    def heights(self, points: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Under `points` [simulations, n, 2 or 3], for each simulation's share of the top level."""
        if not self._patches:
            return np.full(points.shape[:2], self._floor)
        count = len(self._grid)
        cells = (
            (points[..., :2] * (_CELLS_IN_A_TREAD / self._tread) + count / 2)
            .astype(int)
            .clip(0, count - 1)
        )
        found = self._grid[cells[..., 0], cells[..., 1]]
        return self._floor + np.maximum(found[..., 0] - (1 - shares[:, None]) * found[..., 1], 0)

    def place(self, pose: np.ndarray, rng: np.random.Generator) -> None:
        """Put a free joint on an inner patch or at a corner of one, and turn it at random."""
        corner = rng.choice([-0.5, 0.5], 2) * (rng.random() < 0.5)
        pose[:2], half = self.side * (rng.integers(-1, 2, 2) + corner), math.pi * rng.random()
        mujoco.mju_mulQuat(pose[3:], [math.cos(half), 0, 0, math.sin(half)], pose[3:].copy())
