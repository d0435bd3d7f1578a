"""Random colours for a model's floor, sky and bodies."""

import mujoco
import numpy as np

from sb3_mujoco.envs.rendering.scene import Look

#: How far each colour moves from its own towards a random one.
STRENGTHS = {"color_easy": 0.3, "color_hard": 1.0}
_FLOOR_TYPES = (mujoco.mjtGeom.mjGEOM_PLANE, mujoco.mjtGeom.mjGEOM_HFIELD)
_DEFAULT_RGBA = (0.5, 0.5, 0.5, 1.0)  # A geom of any other colour ignores its material's.
_USUAL_SKY = np.array([0.2, 0.3, 0.4])


def floor_geoms(model: mujoco.MjModel) -> np.ndarray:
    """A mask over the model's geoms."""
    return np.isin(model.geom_type, [int(kind) for kind in _FLOOR_TYPES])


def recolored(model: mujoco.MjModel, strength: float, stream: np.random.Generator) -> Look:
    """Patterns, such as the floor's squares, keep their contrast. Targets keep their colours."""
    floor_color, sky_color, body_color = stream.random((3, 3))
    is_floor = floor_geoms(model)
    is_body = (model.body_weldid[model.geom_bodyid] != 0) & ~is_floor
    rgba, textures = _colors_as_drawn(model), {}
    shift = strength * (body_color - np.median(rgba[is_body, :3], axis=0))
    rgba[is_body, :3] = np.clip(rgba[is_body, :3] + shift, 0, 1)
    for geom in np.flatnonzero(is_floor).tolist():
        if (index := _texture_of(model, geom)) < 0:
            rgba[geom, :3] += strength * (floor_color - rgba[geom, :3])
        else:
            texels = model.texture(index).data.copy()
            shift = strength * (floor_color - texels[..., :3].mean(axis=(0, 1)) / 255)
            texels[..., :3] = _shifted(texels[..., :3], shift)
            textures[index] = texels
    sky_shift = strength * (sky_color - _USUAL_SKY)
    changed = np.where((is_body | is_floor)[:, None], rgba, model.geom_rgba)
    return Look({"geom_rgba": changed}, textures, lambda image: _shifted(image, sky_shift))


def _colors_as_drawn(model: mujoco.MjModel) -> np.ndarray:
    rgba = model.geom_rgba.copy()
    follows_material = (model.geom_matid >= 0) & (rgba == _DEFAULT_RGBA).all(axis=1)
    rgba[follows_material] = model.mat_rgba[model.geom_matid[follows_material]]
    return rgba


def _texture_of(model: mujoco.MjModel, geom: int) -> int:
    material = model.geom_matid[geom]
    role = mujoco.mjtTextureRole.mjTEXROLE_RGB
    return -1 if material < 0 else int(model.mat_texid[material, role])


def _shifted(image: np.ndarray, shift: np.ndarray) -> np.ndarray:
    return np.clip(image + (255 * shift).astype(np.int16), 0, 255).astype(np.uint8)
