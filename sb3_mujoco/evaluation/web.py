"""Showing an env in a browser as it steps, through MuJoCo's own web viewer."""

import copy
import math
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from http import HTTPStatus
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

import mujoco
import numpy as np
from mujoco.studio import launch_web, viewer_protocol
from mujoco.studio.web import web_server
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from sb3_mujoco.envs.step_types import TERM_PREFIX
from sb3_mujoco.envs.tasks.locomotion.task import Locomotion
from sb3_mujoco.envs.vec.shared_task import task_of
from sb3_mujoco.errors import InputError
from sb3_mujoco.evaluation.video import timesteps_per_second
from sb3_mujoco.evaluation.web_panel import Panel

HOST = "127.0.0.1"
_STATE = mujoco.mjtState.mjSTATE_INTEGRATION
#: What tasks move in their models when an episode starts.
_LOOKS = ("body_pos", "body_quat", "geom_pos", "geom_size", "site_pos", "site_size", "hfield_data")
_PUSH_SPEED, _PUSH_SECONDS = 0.5, 0.1
_SMOOTHING_SECONDS = 0.5


class WebView(VecEnvWrapper):
    """Of one env, in real time. The port 0 stands for the first free one from 8080."""

    def __init__(self, venv: VecEnv, port: int, title: str) -> None:
        super().__init__(venv)
        self._scene = venv.get_attr("scene")[0] if venv.has_attr("scene") else None
        if self._scene is None and not _has_physics(venv):
            raise InputError("Only a MuJoCo task can be shown in a browser. Try --video.")
        _refuse_taken(port)
        self._seconds, self._due = 1 / timesteps_per_second(venv), 0.0
        task = task_of(venv)
        self._robot = task if isinstance(task, Locomotion) else None
        scale = self._robot.scale if self._robot else None
        tops = np.array([scale.top_speed, scale.top_speed, scale.top_turn]) if scale else None
        self.panel = Panel(tops)
        self._shown: Any = None
        self._pulled, self._push, self._pushes_left = np.zeros(1), np.zeros(2), 0
        self._cleanup = ExitStack()
        serve = partial(_serve_own_pages, web_server.serve)
        self._cleanup.enter_context(mock.patch.object(web_server, "serve", serve))
        settings = viewer_protocol.ViewerConfig(title, gfx="web", http_port=port, private=True)
        self._handle = self._cleanup.enter_context(
            launch_web.launch(settings, plugins=[self.panel])
        )

    def reset(self) -> VecEnvObs:
        observations = self.venv.reset()
        model = self._physics()[0]
        shown = self._shown and self._shown[0]
        if not (
            shown and all(np.array_equal(getattr(model, x), getattr(shown, x)) for x in _LOOKS)
        ):
            self._shown = (shown := copy.copy(model)), mujoco.MjData(shown)
        self.panel.figures, self._due = {"seconds": 0, "return": 0}, time.monotonic()
        self._pulled, self._pushes_left = np.zeros(1), 0
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        """The viewer gets a copy of the state, and only its forces come back."""
        (model, data), state = (
            self._physics(),
            np.empty(mujoco.mj_stateSize(self._shown[0], _STATE)),
        )
        mujoco.mj_getState(model, data, state, _STATE)
        forces = self._shown[1].xfrc_applied.copy()
        mujoco.mj_setState(*self._shown, state, _STATE)
        self._shown[1].xfrc_applied[:] = forces
        self._handle.is_running()  # It raises what has gone wrong on the viewer's thread.
        self._handle.sync(*self._shown)
        forces = self._shown[1].xfrc_applied.copy()
        if self._robot:
            self._obey(self._robot, forces)
        if forces.any() or self._pulled.any():
            data.xfrc_applied[:] = self._pulled = forces
        self._due = max(self._due + self._seconds, time.monotonic() - 0.1)
        time.sleep(max(0.0, self._due - time.monotonic()))
        self.venv.step_async(actions)

    def _obey(self, task: Locomotion, forces: np.ndarray) -> None:
        panel = self.panel
        if (steered := panel.steered) is not None:
            task.command = tuple(steered.tolist())
            task.commands[:] = steered
        panel.command = task.commands[0].copy()
        if panel.push.is_set():
            panel.push.clear()
            self._pushes_left = math.ceil(_PUSH_SECONDS / self._seconds)
            force = task.robot.mass * _PUSH_SPEED / (self._pushes_left * self._seconds)
            self._push = force * np.sin(math.tau * np.random.random() + np.array([0, math.pi / 2]))
        if self._pushes_left:
            forces[task.robot.trunk, :2] += self._push
            self._pushes_left -= 1

    def step_wait(self) -> VecEnvStepReturn:
        result = _, (reward,), _, (info,) = self.venv.step_wait()
        panel, rate = self.panel, min(1, self._seconds / _SMOOTHING_SECONDS)

        def smoothed(old: Any, new: dict[str, Any]) -> dict[str, float]:
            return {x: (1 - rate) * old.get(x, value) + rate * value for x, value in new.items()}

        terms = (key for key in info if key.startswith(TERM_PREFIX) and np.ndim(info[key]) == 0)
        panel.terms = smoothed(panel.terms, {x.removeprefix(TERM_PREFIX): info[x] for x in terms})
        errors = {
            x.replace("_", " "): info[x] for x in ("velocity_error", "turn_error") if x in info
        }
        sums = {"seconds": self._seconds, "return": reward}
        panel.figures = {x: panel.figures[x] + sums[x] for x in sums} | smoothed(
            panel.figures, errors
        )
        return result

    def _physics(self) -> tuple[mujoco.MjModel, mujoco.MjData]:
        if self._scene is None:
            return self.venv.get_attr("model")[0], self.venv.get_attr("data")[0]
        self._scene.refresh()
        return self._scene.model, self._scene.data

    def stop_serving(self) -> None:
        self._cleanup.close()


def _has_physics(venv: VecEnv) -> bool:
    return venv.has_attr("data") and isinstance(venv.get_attr("data")[0], mujoco.MjData)


def _refuse_taken(port: int) -> None:
    if not 0 <= port < 2**16:
        raise InputError(f"A port is a number up to 65535, not {port}.")
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        reason = error.strerror.partition(" (")[0].lower() if error.strerror else error
        raise InputError(
            f"The port {port} cannot be used: {reason}. Name another, or none for a free one."
        ) from None


def _serve_own_pages(
    serve: Callable[..., Any], *args: Any, process_request: Any, **kwargs: Any
) -> Any:
    """MuJoCo's server answers every site that is open in the browser, and would send the model."""

    def checked(connection: Any, request: Any) -> Any:
        hosts, origins = (request.headers.get_all(name) for name in ("Host", "Origin"))
        is_local = len(hosts) == 1 and urlsplit(f"//{hosts[0]}").hostname in (HOST, "localhost")
        if is_local and all(urlsplit(origin).netloc == hosts[0] for origin in origins):
            return process_request(connection, request)
        return connection.respond(HTTPStatus.FORBIDDEN, f"Open this page as {HOST} or localhost.\n")

    return serve(*args, process_request=checked, **kwargs)
