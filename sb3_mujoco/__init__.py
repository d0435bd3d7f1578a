"""Stable-Baselines3 for MuJoCo. __init__.pyi lists the public API; all else is private.

Each name is imported when it is first used, so `import sb3_mujoco` loads neither torch nor MuJoCo.
"""

import lazy_loader

from sb3_mujoco.config.import_times import watch_imports
from sb3_mujoco.envs.registration import register_when_gymnasium_loads
from sb3_mujoco.runs.migrations.moved_modules import keep_moved_modules_importable

__version__ = "0.5.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

register_when_gymnasium_loads()
keep_moved_modules_importable()
watch_imports()
