"""Record the manual's GIFs, each with the start of an episode of several agents, in two rows.

Without arguments it is the README's, of bundled agents. With runs of benchmarks/robot.py, it
is that of the legged robots.
"""

import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import imageio_ffmpeg

import sb3_mujoco as sm
from sb3_mujoco.reports.videos import record_start

BUNDLED = {
    "xqc": "humanoid-walk dog-walk",
    "sac": "cheetah-run walker-run quadruped-walk cartpole-swingup ball_in_cup-catch finger-spin",
}
VIEW = {"width": 176, "height": 132}
SECONDS, IMAGES_PER_SECOND, COLORS = 4, 20, 48


def write_gif(name: str, agents: Sequence[sm.Agent], env_kwargs: Mapping[str, Any]) -> None:
    filters = (
        f"xstack=grid={len(agents) // 2}x2:shortest=1,fps={IMAGES_PER_SECOND},split[a][b];"
        f"[a]palettegen={COLORS}[p];[b][p]paletteuse=dither=none"
    )
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-loglevel", "error", "-y"]
    with tempfile.TemporaryDirectory() as folder:
        for number, agent in enumerate(agents):
            record_start(agent, clip := Path(folder, f"{number}.mp4"), SECONDS, env_kwargs)
            command += ["-i", str(clip)]
        gif = Path(__file__).parent / "images" / name
        subprocess.run([*command, "-filter_complex", filters, gif], check=True)


if __name__ == "__main__":
    if runs := sys.argv[1:]:
        robots = [sm.load_agent(run, trust=True) for run in runs]
        view = {f"render_{side}": pixels for side, pixels in VIEW.items()}
        write_gif("legged.gif", robots, {**view, "command": [0.7, 0, 0.3]})
    else:
        names = ((algo, task) for algo, tasks in BUNDLED.items() for task in tasks.split())
        write_gif("agents.gif", [sm.load_pretrained(*each) for each in names], VIEW)
