"""`python -m sb3_mujoco`."""

from sb3_mujoco.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
