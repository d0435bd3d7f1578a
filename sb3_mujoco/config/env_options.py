"""The settings that shape envs. docs/environments.md explains them."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PlainValidator

from sb3_mujoco.config.components import to_components
from sb3_mujoco.config.conventions import HasConventions
from sb3_mujoco.config.paths import to_path
from sb3_mujoco.config.randomize import to_randomize
from sb3_mujoco.config.sections import (
    Bool,
    Components,
    Fact,
    Float,
    Int,
    Keywords,
    PositiveFloat,
    PositiveInt,
    Section,
    nested,
)
from sb3_mujoco.config.values import (
    FrozenDict,
    describe,
    to_bool,
    to_float,
    to_int,
)
from sb3_mujoco.errors import ConfigError

_COLORS = {
    "black": "#000000",
    "white": "#ffffff",
    "grey": "#808080",
    "gray": "#808080",
    "red": "#ff0000",
    "green": "#00ff00",
    "blue": "#0000ff",
}
_MAX_SIDE = 4096
MAX_ENVS = 32_768


class Normalize(Section):
    """VecNormalize's keywords. `gamma` follows the algorithm's unless it is set here."""

    norm_obs: Bool = True
    norm_reward: Bool = True
    clip_obs: PositiveFloat = 10.0
    clip_reward: PositiveFloat = 10.0
    gamma: Annotated[Float, Field(ge=0, le=1)] | None = None
    epsilon: Annotated[Float, Field(gt=0, allow_inf_nan=False)] = 1e-8
    norm_obs_keys: tuple[str, ...] | None = None


class FrameStack(Section):
    short_form = "n"

    n: Annotated[Int, Field(ge=1, le=1000)]
    padding: Literal["first", "zeros"] = "first"
    #: RL Zoo's order, in which each frame is normalized and then stacked.
    normalize_first: Bool | None = None


class MonitorOptions(Section):
    info_keywords: tuple[str, ...] = ()


def to_size(value: object) -> tuple[int, int]:
    """(height, width), from one side, two, or text such as `64x96`."""
    given = value.lower().split("x") if isinstance(value, str) else value
    sides = [to_int(side) for side in (given if isinstance(given, list | tuple) else [given])]
    if len(sides) not in (1, 2) or not all(1 <= side <= _MAX_SIDE for side in sides):
        raise ConfigError(
            f"expected one side or [height, width], from 1 to {_MAX_SIDE}, got {describe(value)}."
        )
    return sides[0], sides[-1]


def to_camera(value: object) -> int | str:
    if isinstance(value, str) and not re.fullmatch(r"-?\d+", value):
        return value
    return to_int(value)


class Pixels(Section):
    size: Annotated[tuple[int, int], PlainValidator(to_size)] = (84, 84)
    camera: Annotated[int | str, PlainValidator(to_camera)] | None = None
    quality: Literal["reference", "fast"] = "reference"
    #: Unset, one env gives channels last and a VecEnv gives them first, as SB3's networks want.
    channels_first: Bool | None = None
    with_state: Bool = False
    #: Each pixel is the mean of so many squared.
    antialias: Annotated[Int, Field(ge=1, le=8)] | None = None
    #: None stands for colours alone.
    mode: Literal["rgb", "depth", "rgbd"] | None = None
    #: The metres at which a depth image turns black. None suits the model's size.
    max_depth: Annotated[Float, Field(gt=0, allow_inf_nan=False)] | None = None

    @property
    def n_channels(self) -> int:
        return {"depth": 1, "rgbd": 4}.get(self.mode or "", 3)

    def check(self) -> None:
        if self.max_depth and self.n_channels == 3:
            raise ConfigError("max_depth needs the mode depth or rgbd.")
        if max(self.size) * (self.antialias or 1) > _MAX_SIDE:
            raise ConfigError(f"size times antialias can be {_MAX_SIDE} at most.")


class Discretize(Section):
    short_form = "bins"

    bins: Annotated[Int, Field(ge=2, le=65_536)]
    factored: Bool = False
    grid: Literal["ends", "di-engine"] = "ends"


def _is_byte(value: object) -> bool:
    return type(value) is int and 0 <= value <= 255


def _to_color(value: object) -> tuple[int, ...]:
    text = _COLORS.get(value.lower(), value) if isinstance(value, str) else ""
    if re.fullmatch("#[0-9a-fA-F]{6}", text):
        return tuple(bytes.fromhex(text[1:]))
    if isinstance(value, tuple) and len(value) == 3 and all(map(_is_byte, value)):
        return tuple(value)
    raise ConfigError(
        f"expected three whole numbers from 0 to 255, '#rrggbb' in quotes, or one of "
        f"{', '.join(_COLORS)}, got {describe(value)}."
    )


def _to_scales(value: object) -> tuple[float, ...]:
    scales = tuple(map(to_float, value if isinstance(value, tuple) else [value]))
    if not scales or not all(0 <= scale < float("inf") for scale in scales):
        raise ConfigError(f"expected numbers that are not negative, got {describe(value)}.")
    return scales


class Distractors(Section):
    short_form = "mode"

    mode: Literal["none", "color_easy", "color_hard", "video_easy", "video_hard"] = "none"
    #: Absolute, so that a run finds it from any working folder.
    folder: Annotated[Path, AfterValidator(lambda path: to_path(path).absolute())] | None = None
    background: Annotated[tuple[int, ...], PlainValidator(_to_color)] | None = None
    noise_dims: Annotated[Int, Field(ge=0, le=100_000)] = 0
    #: One for all envs, or one for each.
    noise_scale: Annotated[tuple[float, ...], PlainValidator(_to_scales)] = (1.0,)

    @property
    def is_visual(self) -> bool:
        return self.mode != "none" or self.background is not None

    def check(self) -> None:
        if self.model_fields_set == {"background"} and self.background is None:
            raise ConfigError("`background` is empty. Put a colour such as '#ff0000' in quotes.")
        has_video = self.mode.startswith("video")
        if self.folder is not None and not has_video:
            raise ConfigError("`folder` needs the mode video_easy or video_hard.")
        if self.background is not None and has_video:
            raise ConfigError(f"`background` and {self.mode} both replace the sky. Keep one.")
        if self.noise_scale != (1.0,) and not self.noise_dims:
            raise ConfigError("`noise_scale` needs `noise_dims`.")


def _to_encoder(value: object) -> object:
    """A class with its keywords or, from Python, a torch module."""
    if value is None or (callable(value) and not isinstance(value, type)):
        return value
    if len(components := to_components(value)) != 1:
        raise ConfigError("expected one class.")
    return components[0]


class EnvOptions(HasConventions):
    """What shapes one env: the keywords of `make_env`."""

    action_repeat: Annotated[Int, Field(ge=1, le=10_000), Fact.OUTSIDE_EXPORT] = 1
    episode_length: PositiveInt | None = None
    env_kwargs: Keywords = FrozenDict()
    randomize: Annotated[FrozenDict | None, PlainValidator(to_randomize), Fact.REPLACED_WHOLE] = (
        None
    )
    pixels: Annotated[Pixels | None, nested(Pixels), Fact.NOT_IN_ZOO] = None
    distractors: Annotated[Distractors | None, nested(Distractors), Fact.NOT_IN_ZOO] = None
    monitor_kwargs: Annotated[MonitorOptions | None, nested(MonitorOptions)] = None
    discretize: Annotated[
        Discretize | None, nested(Discretize), Fact.OUTSIDE_EXPORT, Fact.NOT_IN_ZOO
    ] = None
    delay_reward: PositiveInt | None = None
    env_wrapper: Annotated[Components, Fact.OUTSIDE_EXPORT] = ()
    encoder: Annotated[Any, PlainValidator(_to_encoder), Fact.OUTSIDE_EXPORT, Fact.NOT_IN_ZOO] = (
        None
    )
    frame_stack: Annotated[FrameStack | None, nested(FrameStack)] = None
    reward_scale: Annotated[Float, Field(gt=0, allow_inf_nan=False)] | None = None

    def check(self) -> None:
        super().check()
        distractors = self.distractors or Distractors()
        frames = self.frame_stack.n if self.frame_stack and self.encoder is None else 1
        channels = frames * (self.pixels.n_channels if self.pixels else 0)
        # SB3 takes the shortest axis for the channels.
        if self.pixels and min(self.pixels.size) <= channels:
            raise ConfigError(f"pixels: size must be above the number of channels, {channels}.")
        if distractors.is_visual and not self.pixels:
            raise ConfigError("distractors: an agent sees them only with `pixels: true`.")
        if self.pixels and not self.pixels.with_state:
            if distractors.noise_dims:
                raise ConfigError("distractors: `noise_dims` needs states, which `pixels` hides.")
            if "observation_noise" in (self.randomize or {}):
                raise ConfigError(
                    "randomize: observation_noise needs states, which `pixels` hides."
                )


def _to_privileged(value: object) -> object:
    return value if value in (None, "actor") else to_bool(value)


class VecEnvOptions(EnvOptions):
    """What shapes a VecEnv: the keywords of `make_vec_env`."""

    n_envs: Annotated[Int, Field(ge=1, le=MAX_ENVS)] = 1
    vec_env_wrapper: Annotated[Components, Fact.OUTSIDE_EXPORT] = ()
    normalize: Annotated[Normalize | None, nested(Normalize)] = None
    #: Whether observations end with the task's privileged ones. None: if the algorithm hides them.
    #: With `actor` they are not hidden, as suits a teacher.
    privileged: Annotated[bool | str | None, PlainValidator(_to_privileged)] = None

    def check(self) -> None:
        super().check()
        count = len(self.distractors.noise_scale) if self.distractors else 1
        if count not in (1, self.n_envs):
            raise ConfigError(
                f"distractors: noise_scale has {count} values for {self.n_envs} envs."
            )


#: The field that a key's short form sets: `frame_stack: 3` is `frame_stack: {n: 3}`.
SHORT_FORMS = {
    "frame_stack": FrameStack.short_form,
    "discretize": Discretize.short_form,
    "distractors": Distractors.short_form,
}
