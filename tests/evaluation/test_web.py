"""`enjoy --web`, through real sockets on this machine."""

import contextlib
import socket
import urllib.error
import urllib.request

import numpy as np
import psutil
import pytest

import sb3_mujoco as sm
from sb3_mujoco.errors import InputError
from sb3_mujoco.evaluation.web import WebView
from tests.legged_models import quadruped, write_task
from tests.support import free_port, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("own_modules")]


@contextlib.contextmanager
def served(env, **options):
    port, venv = free_port(), sm.make_vec_env(env, seed=0, render_mode="rgb_array", **options)
    view = WebView(venv, port, "test")
    try:
        view.reset()
        wait_until(lambda: listening(port))
        yield view, port
    finally:
        view.stop_serving()


def listening(port):
    sockets = psutil.Process().net_connections()
    return [x.laddr.ip for x in sockets if x.status == psutil.CONN_LISTEN and x.laddr.port == port]


def status(port, path="/", **headers):
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers=headers)
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as page:
            return page.status
    except urllib.error.HTTPError as error:
        return error.code


def test_it_listens_on_the_loopback_alone_and_answers_only_its_own_page():
    with served("dmc-reacher-easy") as (view, port):
        view.step(np.zeros((1, 2)))
        assert listening(port) == ["127.0.0.1"]
        assert status(port) == status(port, Origin=f"http://127.0.0.1:{port}") == 200
        assert status(port, Host=f"localhost:{port + 1}") == 200  # as through a tunnel
        for path in ("/", "/model", "/state"):
            assert status(port, path, Origin="https://site.example") == 403
            assert status(port, path, Host=f"site.example:{port}") == 403
    assert not listening(port)


def test_a_port_in_use_is_refused_and_a_free_one_changes_no_score(cli):
    command = "enjoy --algo sac --env dmc-cartpole-swingup --n-episodes 2 -params episode_length:10"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"The port {port} cannot be used" in cli(f"{command} --web {port}", status=2).err
    assert cli(f"{command} --web {port}").out.endswith(cli(f"{command} --no-render").out)


def test_the_panel_steers_and_pushes_a_legged_robot_and_shows_its_terms():
    with served(write_task(quadruped()), env_kwargs={"command": [0, 0, 0]}) as (view, _):
        data, still = view.get_attr("data")[0], np.zeros((1, 12))
        view.panel.push.set()
        speeds = [(view.step(still), np.hypot(*data.qvel[:2]))[1] for _ in range(8)]
        assert 0.05 < max(speeds) < 0.5  # Its feet hold it back.
        assert not data.xfrc_applied.any()
        view.panel.steered = np.array([0.5, 0, 0])
        view.step(still)
        assert list(view.get_attr("task")[0].commands[0]) == [0.5, 0, 0]
        assert view.panel.terms["alive"] == pytest.approx(2)
        assert view.panel.figures["seconds"] == pytest.approx(0.18)


def test_an_env_without_mujoco_is_refused():
    with pytest.raises(InputError, match="Only a MuJoCo task"):
        WebView(sm.make_vec_env("Pendulum-v1"), 0, "test")
