"""Giving an off-policy model the frame buffer where its observations are images."""

from typing import Any

from gymnasium import spaces
from stable_baselines3.common.buffers import DictReplayBuffer, NStepReplayBuffer, ReplayBuffer
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack, unwrap_vec_wrapper

from sb3_mujoco.algorithms.frames.buffer import FrameReplayBuffer
from sb3_mujoco.algorithms.parts.replay import NStepDictReplayBuffer

_SB3_BUFFERS = (ReplayBuffer, NStepReplayBuffer, DictReplayBuffer)


def use_frame_buffer(model: OffPolicyAlgorithm) -> None:
    """Call this before `_setup_model`. A buffer that the user chose is left alone.

    The model's `replay_buffer_class` stays SB3's, so that stock SB3 still loads it once saved.
    """
    space = model.observation_space
    entries = space.values() if isinstance(space, spaces.Dict) else [space]
    if model.replay_buffer is not None or model.optimize_memory_usage:
        return
    # A loaded model has the class that SB3 filled in, and not None.
    is_default = hasattr(model, "frames_per_stack") and model.replay_buffer_class in _SB3_BUFFERS
    if not (is_default or model.replay_buffer_class in (None, NStepDictReplayBuffer)):
        return
    if not any(map(is_image_space, entries)):
        return
    if model.env is not None:
        vars(model)["frames_per_stack"] = _frames_per_stack(model.env)
    kwargs = {"n_steps": model.n_steps, "gamma": model.gamma, **model.replay_buffer_kwargs}
    model.replay_buffer_kwargs = {
        key: value for key, value in model.replay_buffer_kwargs.items() if key != "scratch_folder"
    }
    model.replay_buffer = FrameReplayBuffer(
        model.buffer_size,
        space,
        model.action_space,
        model.device,
        model.n_envs,
        n_stack=getattr(model, "frames_per_stack", 1),
        **kwargs,
    )


def _frames_per_stack(env: VecEnv) -> int:
    """From a VecFrameStack, or from a wrapper of each env such as Gymnasium's."""
    stack: Any = unwrap_vec_wrapper(env, VecFrameStack)
    if stack is not None:
        return stack.stack_size if hasattr(type(stack), "stack_size") else stack.stacked_obs.n_stack
    return env.get_attr("stack_size")[0] if env.has_attr("stack_size") else 1
