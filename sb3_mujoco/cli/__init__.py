"""The command line: parsing and printing only. Heavy imports wait until a command runs."""

from sb3_mujoco.cli.entry import main

__all__ = ["main"]
