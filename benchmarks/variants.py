"""Small changes to SAC, as a researcher would write them, for speed.py to time."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn
from torch.optim import Adam

import sb3_mujoco as sm

#: What changes the settings of a model of some width. The key `cls` names its class.
Variant = Callable[[int], dict[str, Any]]


def from_the_manual(name: str) -> type:
    page = (Path(__file__).parents[1] / "docs/own_algorithm.md").read_text()
    (example,) = [x for x in re.findall(r"(?s)```python\n(.*?)```", page) if f"class {name}" in x]
    exec(example, names := {"__name__": "manual"})
    return names[name]  # type: ignore[return-value]


class NormalizedCritics(sm.SAC):
    def _setup_model(self) -> None:
        super()._setup_model()
        for critic in (*self.critic.q_networks, *self.critic_target.q_networks):
            assert isinstance(critic, nn.Sequential)
            for place in (3, 1):
                critic.insert(place, nn.LayerNorm(len(critic[place - 1].get_parameter("bias"))))
        self.critic.optimizer = Adam(self.critic.parameters())


class FirstLayer(BaseFeaturesExtractor):
    def __init__(self, space: spaces.Space, width: int) -> None:
        super().__init__(space, width)
        self.layers = nn.Sequential(nn.Linear(spaces.flatdim(space), width), nn.GELU())

    def forward(self, observations: Tensor) -> Tensor:
        return self.layers(observations)


def _with_extractor(width: int) -> dict[str, Any]:
    """It takes the place of the first layer, so that the networks keep their size."""
    extractor = {
        "features_extractor_class": FirstLayer,
        "features_extractor_kwargs": {"width": width},
    }
    return {"policy_kwargs": {"net_arch": [width], **extractor}}


VARIANTS: dict[str, Variant] = {
    "an extra loss (`SmoothSAC`)": lambda _: {"cls": from_the_manual("SmoothSAC")},
    "prioritized replay": lambda _: {"replay_buffer_class": from_the_manual("PrioritizedBuffer")},
    "LayerNorm in the critics": lambda _: {"cls": NormalizedCritics},
    "gSDE": lambda _: {"use_sde": True},
    "a features extractor, with GELU": _with_extractor,
}
