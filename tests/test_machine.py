import os
from pathlib import Path

from sb3_mujoco import machine


def test_cgroup_limits_and_a_jobs_share_lower_what_is_usable(monkeypatch, tmp_path):
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))
    Path("cpu.max").write_text("max 100000\n")
    assert machine.usable_cores() == 16
    Path("cpu.max").write_text("250000 100000\n")
    Path("memory.max").write_text("1000\n")
    assert (machine.usable_cores(), machine.available_bytes()) == (3, 1000)
    monkeypatch.setenv("SB3_MUJOCO_CORES", "2")
    assert machine.usable_cores() == 2
