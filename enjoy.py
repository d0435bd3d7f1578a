"""Run `python enjoy.py --help` for the options."""

from sb3_mujoco.cli import main

if __name__ == "__main__":
    raise SystemExit(main(command="enjoy"))
