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
    Path("memory.current").write_text("900\n")
    Path("memory.stat").write_text("anon 600\ninactive_file 200\nactive_file 100\n")
    assert machine.available_bytes() == 400
    monkeypatch.setenv("SB3_MUJOCO_CORES", "2")
    monkeypatch.setenv("SB3_MUJOCO_MEMORY", "300")
    assert (machine.usable_cores(), machine.available_bytes()) == (2, 300)
