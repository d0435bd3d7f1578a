"""Adam's state as flat vectors, of which torch's optimizer keeps views."""

from typing import NamedTuple

import torch
from torch import Tensor

from sb3_mujoco.algorithms.nn.flat_parameters import FlatParameters

_DEVICES = ("cpu", "cuda", "mps", "xpu")  # with a fused Adam


class AdamSettings(NamedTuple):
    beta1: float
    beta2: float
    eps: float
    weight_decay: float
    decouples_weight_decay: bool
    maximize: bool
    amsgrad: bool

    @classmethod
    def of(cls, optimizer: torch.optim.Optimizer) -> "AdamSettings":
        group = optimizer.param_groups[0]
        return cls(
            group["betas"][0],
            group["betas"][1],
            group["eps"],
            group["weight_decay"],
            bool(group.get("decoupled_weight_decay")),
            group["maximize"],
            group["amsgrad"],
        )


def why_not_flat(optimizer: torch.optim.Optimizer) -> str | None:
    """What keeps one step over flat vectors from standing in for `optimizer`, if anything."""
    if type(optimizer) not in (torch.optim.Adam, torch.optim.AdamW):
        return f"the optimizer {type(optimizer).__name__}"
    if AdamSettings.of(optimizer).amsgrad:
        return "AMSGrad"
    parameters = optimizer.param_groups[0]["params"]
    if (device := parameters[0].device.type) not in _DEVICES:
        return f"the device {device}"
    if any(parameter.dtype != torch.float32 for parameter in parameters):
        return "weights that are not float32"
    if len({float(optimizer.state.get(p, {}).get("step", 0)) for p in parameters}) > 1:
        return "parameters that have taken different numbers of steps"
    return None


class AdamState:
    """Takes over the state of `optimizer`, which still saves and loads in its usual layout."""

    def __init__(self, optimizer: torch.optim.Optimizer, flat: FlatParameters) -> None:
        self.settings = AdamSettings.of(optimizer)
        self.exp_avg = torch.zeros_like(flat.values)
        self.exp_avg_sq = torch.zeros_like(flat.values)
        # One counter each: torch's own Adam adds 1 to every parameter's counter.
        self.steps = flat.values.new_zeros(len(flat.parameters))
        views: dict[str, list[Tensor]] = {
            "step": list(self.steps),
            "exp_avg": flat.split(self.exp_avg),
            "exp_avg_sq": flat.split(self.exp_avg_sq),
        }
        for index, parameter in enumerate(flat.parameters):
            state = optimizer.state[parameter]
            for name, each in views.items():
                state[name] = each[index].copy_(state[name]) if name in state else each[index]
