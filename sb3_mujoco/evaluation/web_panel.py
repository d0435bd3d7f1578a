"""What the browser shows over the scene. It runs on the viewer's own thread."""

import threading
from collections.abc import Mapping

import numpy as np
from mujoco.studio import messages, plugin, ux, viewer_utils
from mujoco.studio.app import inputs
from mujoco.studio.dear_imgui import dear_imgui as imgui

from sb3_mujoco.envs.rendering.scene import tracking_camera

_Key = imgui.Key
#: For each number of a command: its label, and the keys that raise it and that lower it.
_AXES = (
    ("forward, m/s", (_Key.W, _Key.UpArrow), (_Key.S, _Key.DownArrow)),
    ("sideways, m/s", (_Key.A,), (_Key.D,)),
    ("turning, rad/s", (_Key.Q, _Key.LeftArrow), (_Key.E, _Key.RightArrow)),
)
_PRESSES_TO_THE_TOP = 4
_FLAGS = int(imgui.WindowFlags.AlwaysAutoResize) | int(imgui.WindowFlags.NoNav)
_STEERING = "W S: forward    A D: sideways    Q E: turn\nX: stop    Space: push"
_MOUSE = "Drag: turn the view    Double-click a body,\nthen Ctrl + right drag: pull it"


class Panel(plugin.ViewerPlugin):
    """:param tops: the largest command, if the task can be steered."""

    def __init__(self, tops: np.ndarray | None) -> None:
        super().__init__()
        self._tops, self._mouse = tops, ux.UxState()
        #: The simulation's thread replaces these.
        self.figures: Mapping[str, float] = {}
        self.terms: Mapping[str, float] = {}
        self.command = np.zeros(3)
        #: For that thread: the user's command, once there is one, and a wish for a push.
        self.steered: np.ndarray | None = None
        self.push = threading.Event()

    @messages.handler
    def on_model(self, event: messages.PostModelEvent) -> None:
        """The first model is an empty one. After the next, the view is the user's."""
        camera, tracking = self.viewer.camera, tracking_camera(event.model)
        if camera.type != tracking.type:
            for name in "type trackbodyid lookat distance azimuth elevation".split():
                setattr(camera, name, getattr(tracking, name))

    @messages.handler
    def on_update(self, _: messages.UpdateEvent) -> None:
        viewer = self.viewer
        seen = viewer.model, viewer.data, viewer.camera, viewer.vis_options, viewer.perturb
        inputs.handle_mouse_events(*seen, self._mouse, move_camera=False)
        viewer_utils.apply_perturb(viewer, viewer.model, viewer.data)

    @messages.handler
    def on_gui(self, _: messages.BuildGuiEvent) -> None:
        imgui.SetNextWindowPos(imgui.Vec2(10, 10), imgui.Cond.FirstUseEver)
        if imgui.Begin("Agent", None, _FLAGS)[0]:
            if self._tops is not None:
                self._steer(self._tops)
            imgui.TextUnformatted(_MOUSE)
            for title, rows in (("This episode", self.figures), ("The reward's terms", self.terms)):
                if rows:
                    imgui.SeparatorText(title)
                for name, value in rows.items():
                    imgui.TextUnformatted(name)
                    imgui.SameLine(170)
                    imgui.TextUnformatted(f"{value:.3f}")
        imgui.End()

    def _steer(self, tops: np.ndarray) -> None:
        before = self.command if self.steered is None else self.steered
        command = before.copy()
        for axis, (label, up, down) in enumerate(_AXES):
            presses = _is_pressed(*up) - _is_pressed(*down)
            if presses:
                notch = round(command[axis] / tops[axis] * _PRESSES_TO_THE_TOP) + presses
                command[axis] = tops[axis] * np.clip(notch / _PRESSES_TO_THE_TOP, -1, 1)
            is_moved, value = imgui.SliderFloat(
                label, command[axis], -tops[axis], tops[axis], "%.2f"
            )
            command[axis] = value if is_moved else command[axis]
        if _is_pressed(_Key.X):
            self.steered = np.zeros(3)
        elif (command != before).any():
            self.steered = command
        if _is_pressed(_Key.Space):
            self.push.set()
        imgui.TextUnformatted(_STEERING)


def _is_pressed(*keys: imgui.Key) -> bool:
    """Once for each press. A slow page would make a short one repeat."""
    return any(imgui.IsKeyPressed(key, False) for key in keys)
