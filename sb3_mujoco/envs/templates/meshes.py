"""The meshes of a URDF: finding their files, and converting those that MuJoCo cannot read."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

import mujoco

from sb3_mujoco.errors import ConfigError

_LEVELS_ABOVE = 6


def find_mesh(name: str, urdf: Path, meshdir: str) -> Path:
    """`package://` is looked for in the folders around the URDF, and in ROS's own."""
    is_packaged = bool(re.match(r"(package|model)://", name))
    path = Path(unquote(re.sub(r"^(package|model):/+|^file://", "", name)).replace("\\", "/"))
    folders = [urdf.parent / meshdir, *urdf.absolute().parents[:_LEVELS_ABOVE]]
    for variable, below in (("ROS_PACKAGE_PATH", ""), ("AMENT_PREFIX_PATH", "share")):
        roots = os.environ.get(variable, "").split(os.pathsep) if is_packaged else []
        folders += [Path(root, below) for root in roots if root]
    # A package's folder may have any name, and an absolute path may be its maker's.
    for start in range(len(path.parts)):
        for folder in folders if start < len(path.parts) - 1 else folders[:2]:
            if (file := folder.joinpath(*path.parts[start:])).is_file():
                return file.resolve()
    raise ConfigError(
        f"its mesh {name} was not found. Leave the URDF in its package, or name the package's "
        "parent folder in ROS_PACKAGE_PATH."
    )


def converted(file: Path) -> bytes | None:
    """A binary STL of the same shape, or None if MuJoCo reads `file` as it is."""
    spec = mujoco.MjSpec()
    spec.add_mesh(name="mesh", file=str(file)).inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="mesh")
    try:
        spec.compile()
    except ValueError:
        pass
    else:
        return None
    import trimesh

    try:
        scene = trimesh.load_scene(file)
        if scene.units:
            scene = scene.convert_units("meters")
        # MuJoCo collides with the convex hull anyway, and that has few enough faces.
        return bytes(scene.to_mesh().convex_hull.export(file_type="stl"))
    except Exception as error:  # Its readers share no class of errors.
        reason = " ".join(str(error).split())[:150]
        raise ConfigError(f"its mesh {file} cannot be read ({reason}).") from error
