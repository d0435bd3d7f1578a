"""Envs, wrappers and callbacks as a user would write them."""

import os
import random
import signal
import time
from pathlib import Path

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnvWrapper


class Counter(gymnasium.Env):
    """Observes its step number, pays `reward` per step, and ends after `length` steps."""

    def __init__(self, reward=1.0, length=10, terminates=False, fail_at=None, as_dict=False):
        self.reward, self.length, self.terminates = reward, length, terminates
        self.fail_at, self.as_dict = fail_at, as_dict
        self.action_space = spaces.Box(-2, 2, (1,))
        self.observation_space = spaces.Box(0, np.inf, (1,))
        if as_dict:
            image = spaces.Box(0, 255, (36, 36, 3), np.uint8)
            self.observation_space = spaces.Dict(count=self.observation_space, image=image)

    def _observe(self):
        count = np.array([self.count], np.float32)
        if self.as_dict:
            return {"count": count, "image": np.full((36, 36, 3), self.count, np.uint8)}
        return count

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 1
        return self._observe(), {}

    def step(self, action):
        if self.count == self.fail_at:
            raise ConnectionError("the motor is on fire")
        self.count += 1
        is_over = self.count > self.length
        ends = (is_over and self.terminates, is_over and not self.terminates)
        reward = self.count - 1 if self.reward == "count" else self.reward
        return self._observe(), reward, *ends, {"action": action}


COUNTER = "tests.user_code:Counter-v0"
gymnasium.register("Counter-v0", Counter)


class Flicker(gymnasium.Env):
    """Random images that need no OpenGL. It pays for acting as bright as the last one was."""

    def __init__(self, sides=(12, 16)):
        self.observation_space = spaces.Box(0, 255, (*sides, 3), np.uint8)
        self.action_space = spaces.Box(-1, 1, (2,))

    def _observe(self):
        self.brightness = self.np_random.integers(1, 257)
        return self.np_random.integers(0, self.brightness, self.observation_space.shape, np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._observe(), {}

    def step(self, action):
        reward = -abs(float(action[0]) - self.brightness / 256)
        return self._observe(), reward, bool(self.np_random.random() < 0.1), False, {}


FLICKER = "tests.user_code:Flicker"


class AddReward(gymnasium.RewardWrapper):
    def __init__(self, env, amount: float = 1.0):
        super().__init__(env)
        self.amount = amount

    def reward(self, reward):
        return reward + self.amount


class NanRewards(gymnasium.RewardWrapper):
    """From its `after`-th step on."""

    def __init__(self, env, after: int):
        super().__init__(env)
        self.left = after

    def reward(self, reward):
        self.left -= 1
        return reward if self.left > 0 else float("nan")


class Explode(gymnasium.Wrapper):
    """Gives the simulation an absurd velocity before every `every`-th step."""

    def __init__(self, env, every: int):
        super().__init__(env)
        self.every, self.count = every, 0

    def step(self, action):
        self.count += 1
        if self.count % self.every == 0:
            task = self.unwrapped
            getattr(task, "physics", task).data.qvel[:] = 1e30
        return self.env.step(action)


class NegateRewards(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        observations, rewards, dones, infos = self.venv.step_wait()
        return observations, -rewards, dones, infos


class Encoder(torch.nn.Sequential):
    """Its weights are random."""

    def __init__(self, size: int = 4):
        pool = torch.nn.AdaptiveAvgPool2d(4)
        super().__init__(pool, torch.nn.Flatten(), torch.nn.Dropout(), torch.nn.Linear(48, size))


class Hook(BaseCallback):
    """Calls `Hook.action(model)` at every step."""

    action = staticmethod(lambda model: None)

    def _on_step(self):
        Hook.action(self.model)
        return True


HOOK = "tests.user_code.Hook"


def signal_at(timesteps, number=signal.SIGTERM):
    """An action for `Hook`."""

    def action(model):
        if timesteps <= model.num_timesteps < timesteps + model.n_envs:
            signal.raise_signal(number)

    return action


class Scored(Counter):
    """Every episode returns `x`, or the entry of `luck` for the run's seed, whatever is done.

    With an `x` of 13 the rewards are NaN. While there is a file `slow`, training crawls, and a
    file `pid-<number>` tells in which process.
    """

    def __init__(self, x=0.0, luck=None, other=0):
        super().__init__(length=2, reward=float("nan") if x == 13 else x / 2)
        self.luck = luck

    def reset(self, *, seed=None, options=None):
        if self.luck and seed is not None:
            self.reward = self.luck[seed // 1000 % len(self.luck)] / 2
        if Path("slow").exists() and seed is None:
            Path(f"pid-{os.getpid()}").touch()
            time.sleep(0.5)
        return super().reset(seed=seed)


SCORED = "tests.user_code:Scored-v0"
gymnasium.register("Scored-v0", Scored)


class Goal(gymnasium.Env):
    """A point that must reach a goal on a line, with what HER and an exact resume need."""

    def __init__(self):
        self.action_space = line = spaces.Box(-1, 1, (1,))
        names = ("observation", "achieved_goal", "desired_goal")
        self.observation_space = spaces.Dict(dict.fromkeys(names, line))

    def _observe(self):
        place, goal = np.float32([[self.place], [self.goal]])
        return {"observation": place, "achieved_goal": place.copy(), "desired_goal": goal}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.goal = self.np_random.uniform(-1, 1, 2).tolist()
        return self._observe(), {}

    def step(self, action):
        self.place = float(np.clip(self.place + 0.1 * action[0], -1, 1))
        return self._observe(), -abs(self.place - self.goal), False, False, {}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return -np.abs(achieved_goal - desired_goal).sum(-1)

    def get_snapshot(self):
        return self.place, self.goal, self.np_random.bit_generator.state

    def set_snapshot(self, snapshot):
        self.place, self.goal, self.np_random.bit_generator.state = snapshot


class PaidGoal(Goal):
    """Its reward needs the step's info."""

    def step(self, action):
        observation, reward, *ends, _ = super().step(action)
        info = {"cost": np.float32(action[0] ** 2)}
        return observation, reward - info["cost"], *ends, info

    def compute_reward(self, achieved_goal, desired_goal, info):
        return super().compute_reward(achieved_goal, desired_goal, info) - [i["cost"] for i in info]


def double_rewards(env, factor=2):
    return gymnasium.wrappers.TransformReward(env, lambda reward: factor * reward)


def forget_to_return(env):
    pass


class GlobalNoise(gymnasium.RewardWrapper):
    """It draws from the global streams: once as it is built, and at each step."""

    def __init__(self, env):
        super().__init__(env)
        self.offset = 100 * np.random.rand()

    def reward(self, reward):
        return reward + np.random.rand() + random.random() + torch.rand(()).item()

    def step(self, action):
        return super().step(action + np.sin(self.offset) * np.random.rand())
