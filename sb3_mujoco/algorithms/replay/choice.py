"""Giving an off-policy model a replay buffer that takes less memory than SB3's."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from stable_baselines3.common.buffers import NStepReplayBuffer, ReplayBuffer
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack, unwrap_vec_wrapper

from sb3_mujoco.algorithms.nn.image_features import has_images
from sb3_mujoco.algorithms.replay.frame_buffer import FrameReplayBuffer
from sb3_mujoco.algorithms.replay.n_step import NStepDictReplayBuffer


@contextmanager
def frame_buffer_for(model: OffPolicyAlgorithm) -> Iterator[None]:
    """Put this around `_setup_model`. Another buffer that the user chose is left alone.

    The model's own settings do not name the frame buffer, so stock SB3 still loads it once saved.
    """
    space, chosen = model.observation_space, model.replay_buffer_class
    if (
        model.replay_buffer is not None
        or model.optimize_memory_usage
        or chosen not in (None, NStepDictReplayBuffer, FrameReplayBuffer)
        or not has_images(space)
    ):
        yield
        return
    if model.env is not None:  # A model that is loaded without one has this from its file.
        vars(model)["frames_per_stack"] = _frames_per_stack(model.env)
    given, n_steps = dict(model.replay_buffer_kwargs), model.n_steps
    own = {
        "n_steps": n_steps,
        "gamma": model.gamma,
        "n_stack": vars(model).get("frames_per_stack", 1),
    }
    model.replay_buffer = FrameReplayBuffer(
        model.buffer_size, space, model.action_space, model.device, model.n_envs, **{**own, **given}
    )
    model.n_steps = 1  # SB3 would refuse another value for dicts, or warn that it ignores it.
    yield
    given.pop("scratch_folder", None)  # It is this machine's.
    model.replay_buffer_class, model.replay_buffer_kwargs, model.n_steps = chosen, given, n_steps


def store_as_float32(model: OffPolicyAlgorithm) -> None:
    """Networks round float64 states to that anyway, so it changes no result and halves the buffer.

    A normalizer or another class of buffer may need the digits, and keeps them.
    """
    buffer = model.replay_buffer
    if type(buffer) not in (ReplayBuffer, NStepReplayBuffer) or model.get_vec_normalize_env():
        return
    assert buffer is not None
    for name in ("observations", "next_observations"):
        held = vars(buffer).get(name)
        if held is not None and held.dtype == np.float64 and not buffer.size():
            setattr(buffer, name, np.zeros(held.shape, np.float32))


def with_frame_count(model: OffPolicyAlgorithm) -> dict[str, Any]:
    """Its `policy_kwargs`, with the `n_frames` of its env's stacks of images."""
    if model.env is None or not has_images(model.observation_space):
        return model.policy_kwargs
    return {"n_frames": _frames_per_stack(model.env), **model.policy_kwargs}


def _frames_per_stack(env: VecEnv) -> int:
    """From a VecFrameStack, or from a wrapper of each env such as Gymnasium's."""
    stack: Any = unwrap_vec_wrapper(env, VecFrameStack)
    if stack is not None:
        return stack.stack_size if hasattr(type(stack), "stack_size") else stack.stacked_obs.n_stack
    return env.get_attr("stack_size")[0] if env.has_attr("stack_size") else 1
