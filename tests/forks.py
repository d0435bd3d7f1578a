"""Workers and commands that start in milliseconds, from a process that has done the slow imports.

They are real processes, with their own pipes, signals and exit statuses. A test that is about the
start itself, or about who is whose parent, has the mark `fresh`, and gets none of these.
"""

import functools
import multiprocessing
import os
import runpy
import subprocess
import sys
from multiprocessing import forkserver, reduction
from unittest import mock

import numpy as np
import torch

from sb3_mujoco import processes, workers

_PRELOADED = """
    tests.forks torch._dynamo dm_control.suite sb3_mujoco.training.api sb3_mujoco.tuning.tune
""".split()


@functools.cache
def _start_server():
    if multiprocessing.parent_process():  # A fork uses the server that it came from.
        return
    forkserver.set_forkserver_preload(_PRELOADED)
    paths = os.pathsep.join(sys.path)
    with mock.patch.dict(os.environ, workers._ONE_THREAD, PYTHONPATH=paths):
        forkserver.ensure_running()


class _Descriptor(int):
    """The child gets the open file, and not only its number."""

    def __reduce__(self):
        return _detached, (reduction.DupFd(int(self)),)


def _detached(duplicate):
    return duplicate.detach()


class Forked(subprocess.Popen):
    """For `python -m sb3_mujoco ...`, and for a worker's `python -P -c PROGRAM ...`."""

    def _execute_child(self, words, _program, _hook, _close, _pass, _cwd, env, *rest):
        _start_server()
        ends = rest[3:9]
        given = (ends[0], ends[3], ends[5])
        streams = [_Descriptor(usual if end == -1 else end) for usual, end in enumerate(given)]
        arguments = [word for word in words[1:] if word != "-P"], env, streams
        self._fork = multiprocessing.get_context("forkserver").Process(target=_run, args=arguments)
        self._fork.start()
        self.pid, self._child_created = self._fork.pid, True
        self._close_pipe_fds(*ends)

    def _internal_poll(self, *_, **__):
        if self.returncode is None and self._fork.exitcode is not None:
            self.returncode = self._fork.exitcode
            self._fork.close()
        return self.returncode

    def _wait(self, timeout):
        if self.returncode is None:
            self._fork.join(timeout)
        if self._internal_poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode


def start_child(command, _really=processes.start_child, **options):
    """Another program, such as ffmpeg, starts as it always does."""
    return (Forked if command[0] == sys.executable else _really)(command, **options)


def _run(words, env, streams):
    for usual, descriptor in enumerate(streams):
        os.dup2(descriptor, usual)
        os.close(descriptor)
    os.environ.clear()
    os.environ.update(env)
    np.random.seed()
    torch.seed()
    os.fsync, processes.start_child = os.fstat, start_child
    flag, program, *sys.argv[1:] = words
    if flag == "-c":
        exec(program, {})
    else:
        sys.path.insert(0, os.getcwd())
        runpy.run_module(program, run_name="__main__", alter_sys=True)
