"""Adam in one fused call, with its state kept where torch's optimizer keeps it."""

import torch
from torch import Tensor

from sb3_mujoco.algorithms.nn.flat_parameters import FlatParameters

_FUSED_STEPS = {torch.optim.Adam: torch._fused_adam_, torch.optim.AdamW: torch._fused_adamw_}
_FUSED_DEVICES = ("cpu", "cuda", "mps", "xpu")
# In this many steps, a moment above this size does not decay to a subnormal number (1e-38).
_CLEARING_INTERVAL, _FADED = 64, 1e-30


def why_not_fused(optimizer: torch.optim.Optimizer) -> str | None:
    """What keeps `FlatAdam` from standing in for `optimizer`, if anything."""
    if type(optimizer) not in _FUSED_STEPS:
        return f"the optimizer {type(optimizer).__name__}"
    if len(optimizer.param_groups) != 1:
        return "several parameter groups"
    group = optimizer.param_groups[0]
    if group["amsgrad"]:
        return "AMSGrad"
    if not all(parameter.requires_grad for parameter in group["params"]):
        return "frozen parameters"
    if (device := group["params"][0].device.type) not in _FUSED_DEVICES:
        return f"the device {device}"
    return None


def clear_faded_moments(optimizer: torch.optim.Optimizer) -> None:
    """To be called after each step. Now and then, zeroes Adam's moments that have all but vanished.

    Those of a dead ReLU decay to subnormal numbers, where rounding keeps them for good, and Intel
    CPUs then take 20 to 30 times as long over a step. They are far too small to move a weight.
    Adam's own count says when, so a resumed run clears at the same steps.
    """
    first: dict[str, torch.Tensor] = next(iter(optimizer.state.values()), {})
    is_adam_on_cpu = type(optimizer) in _FUSED_STEPS and "step" in first and first["exp_avg"].is_cpu
    if is_adam_on_cpu and first["step"].item() % _CLEARING_INTERVAL == 0:
        for state in optimizer.state.values():
            for moment in (state["exp_avg"], state["exp_avg_sq"]):
                moment.masked_fill_(moment.abs() < _FADED, 0)


class FlatAdam:
    """Takes the steps of a torch Adam or AdamW `optimizer` from `flat.gradients`.

    The optimizer's per-parameter state becomes views of flat vectors. It therefore saves and loads
    in its usual layout, and its learning rate is still the one that counts.
    """

    def __init__(self, optimizer: torch.optim.Optimizer, flat: FlatParameters) -> None:
        self._optimizer = optimizer
        self._flat = flat
        self._exp_avg = torch.zeros_like(flat.values)
        self._exp_avg_sq = torch.zeros_like(flat.values)
        # One counter each: torch's own Adam, after loading, adds 1 to every parameter's counter.
        self._steps = flat.values.new_zeros(len(flat.parameters))
        self._step = self._steps[0]
        self._adopt_state("step", list(self._steps))
        self._adopt_state("exp_avg", flat.split(self._exp_avg))
        self._adopt_state("exp_avg_sq", flat.split(self._exp_avg_sq))

    def _adopt_state(self, name: str, views: list[Tensor]) -> None:
        for parameter, view in zip(self._flat.parameters, views, strict=True):
            state = self._optimizer.state[parameter]
            if name in state:
                view.copy_(state[name])
            state[name] = view

    def is_attached(self) -> bool:
        """False once the parameters or the optimizer's state were replaced, as by loading."""
        step = self._optimizer.state[self._flat.parameters[0]].get("step")
        return step is not None and step.data_ptr() == self._step.data_ptr()

    def step(self) -> None:
        group = self._optimizer.param_groups[0]
        decoupled = group.get("decoupled_weight_decay")
        self._steps.add_(1)
        _FUSED_STEPS[torch.optim.AdamW if decoupled else torch.optim.Adam](
            [self._flat.values],
            [self._flat.gradients],
            [self._exp_avg],
            [self._exp_avg_sq],
            [],
            [self._step],
            lr=group["lr"],
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            weight_decay=group["weight_decay"],
            eps=group["eps"],
            amsgrad=False,
            maximize=group["maximize"],
        )
        clear_faded_moments(self._optimizer)
