from pathlib import Path

import numpy as np
import pytest

import sb3_mujoco as sm
from sb3_mujoco.envs.rendering.opengl import select_opengl
from tests.support import python

DRAW = """
import os, sb3_mujoco as sm
env = sm.make_env("dmc-cartpole-balance", seed=0, env_kwargs={"width": 32, "height": 24})
print(os.environ["MUJOCO_GL"], env.render().shape, env.render().std() > 5)
"""
HEADLESS = {"MUJOCO_GL": None, "PYOPENGL_PLATFORM": None, "DISPLAY": None}


@pytest.mark.gl
@pytest.mark.parametrize("env_id", ["dmc-walker-walk", "Hopper-v5"])
def test_another_env_opening_and_closing_changes_no_image(env_id):
    with sm.make_env(env_id, seed=0) as env:
        first = env.render()
        with sm.make_env("dmc-cartpole-balance", seed=0) as other:
            other.render()
        assert first.std() > 10
        np.testing.assert_array_equal(env.render(), first)


@pytest.mark.gl
def test_a_headless_machine_gets_a_back_end_that_works_and_exits_quietly():
    out, err = python("-c", DRAW, env=HEADLESS)
    assert out.split(maxsplit=1) in ([name, "(24, 32, 3) True\n"] for name in ("egl", "osmesa"))
    assert err == ""


@pytest.mark.slow
def test_without_opengl_states_work_and_images_name_the_package():
    program = "import sb3_mujoco as sm; e = sm.make_env('quadruped-escape', seed=0); "
    program += "print(e.step(e.action_space.sample())[0].shape); e.render()"
    out, err = python("-c", program, status=1, env={**HEADLESS, "MUJOCO_GL": "off"})
    assert out == "(101,)\n"
    assert "apt install libegl1" in err.splitlines()[-1]


@pytest.mark.gl
@pytest.mark.parametrize("first", ["", "from dm_control import suite"])
def test_triton_is_never_loaded_after_mesa(first):
    """The stand-in dies where the real Triton does, which torch's build for CPUs lacks."""
    crash = "import ctypes, os\nif hasattr(ctypes.CDLL(None), 'LLVMContextCreate'): os.abort()"
    Path("triton.py").write_text(crash)
    later = "import contextlib\nwith contextlib.suppress(ImportError): import triton; print('has')"
    out, err = python("-c", f"{first}{DRAW}{later}", env={"MUJOCO_GL": select_opengl()})
    assert out.endswith("has\n") != ("Triton is turned off" in err)
    assert first or out.endswith("has\n")
