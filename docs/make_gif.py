"""Record the README's GIF: the start of an episode of eight bundled agents, side by side."""

import subprocess
import tempfile
from pathlib import Path

import imageio_ffmpeg

import sb3_mujoco as sm
from sb3_mujoco.reports.videos import record_start

ROWS = (
    ("xqc humanoid-walk", "xqc dog-walk", "sac cheetah-run", "sac walker-run"),
    ("sac quadruped-walk", "sac cartpole-swingup", "sac ball_in_cup-catch", "sac finger-spin"),
)
VIEW = {"width": 176, "height": 132}
SECONDS, IMAGES_PER_SECOND, COLORS = 4, 20, 48


def record(agent: str, folder: Path) -> Path:
    algo, task = agent.split()
    clip = folder / f"{task}.mp4"
    record_start(sm.load_pretrained(algo, task), clip, SECONDS, VIEW)
    return clip


def join(clips: list[Path], gif: Path) -> None:
    filters = (
        f"xstack=grid={len(ROWS[0])}x{len(ROWS)}:shortest=1,fps={IMAGES_PER_SECOND},split[a][b];"
        f"[a]palettegen={COLORS}[p];[b][p]paletteuse=dither=none"
    )
    inputs = [word for clip in clips for word in ("-i", str(clip))]
    options = ["-loglevel", "error", "-y", "-filter_complex", filters]
    subprocess.run([imageio_ffmpeg.get_ffmpeg_exe(), *inputs, *options, gif], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        recorded = [record(agent, Path(scratch)) for row in ROWS for agent in row]
        join(recorded, Path(__file__).parent / "images" / "agents.gif")
