"""Noticing what a user has done to a model since SB3 built it, within a few microseconds."""

import operator
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import torch
from torch import Tensor, nn
from torch.nn.modules import module as torch_modules
from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks

REPLACED = "a layer, a method or an optimizer that was added or replaced"
_MODULE_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_OPTIMIZER_HOOKS = ("_optimizer_step_pre_hooks", "_optimizer_step_post_hooks")
_GLOBAL_HOOKS = [
    *(vars(torch_modules)[f"_global{name}"] for name in _MODULE_HOOKS),
    _global_optimizer_pre_hooks,
    _global_optimizer_post_hooks,
]
_PLAIN_LAYERS = (nn.Linear, nn.Sequential, nn.Flatten, nn.Tanh)  # TD3's actor ends in a tanh.
_TENSOR_HOOKS = [operator.attrgetter(n) for n in ("_backward_hooks", "_post_accumulate_grad_hooks")]
_REQUIRES_GRAD = operator.attrgetter("requires_grad")


def why_not_plain(policy: nn.Module, known: Sequence[type[nn.Module]]) -> str | None:
    """A layer that SB3 did not put there, which a subclass may add while SB3 builds."""
    for module in policy.modules():
        is_sb3s = type(module).__module__.startswith(("stable_baselines3.", "sb3_contrib."))
        if not is_sb3s and type(module) not in (*_PLAIN_LAYERS, *known):
            return f"the layer {type(module).__name__}"
    return None


class ChangeDetector:
    """Remembers the structure of `policy` and its `optimizers`.

    New weights or optimizer state are no change of structure, and `storage` tells of those.
    """

    def __init__(self, policy: nn.Module, optimizers: Sequence[torch.optim.Optimizer]) -> None:
        self._modules, self._optimizers = list(policy.modules()), list(optimizers)
        self._trained = self._optimized()
        self._tensors = [*dict.fromkeys([*policy.parameters(), *self._trained]), *policy.buffers()]
        self._members = [vars(m)[n] for m in self._modules for n in ("_modules", "_parameters")]
        self._members += [module._buffers for module in self._modules if module._buffers]
        self._owners, self._names = zip(
            *(
                (module, name)
                for module in self._modules
                for name in vars(module)
                if name == "_modules" or not name.startswith(("_", "training"))
            ),
            strict=True,
        )
        self._sizes, self._values = self._present_sizes(), list(self._present_values())
        self._hooks = [
            *(vars(module)[name] for module in self._modules for name in _MODULE_HOOKS),
            *(vars(optimizer)[name] for optimizer in optimizers for name in _OPTIMIZER_HOOKS),
        ]

    def _present_sizes(self) -> list[int]:
        return list(map(len, chain(map(vars, self._modules), self._members)))

    def _present_values(self) -> Iterator[object]:
        members = chain.from_iterable(map(dict.values, self._members))
        return chain(map(getattr, self._owners, self._names), members)

    def _optimized(self) -> list[Tensor]:
        groups = (group for optimizer in self._optimizers for group in optimizer.param_groups)
        return list(chain.from_iterable(group["params"] for group in groups))

    def change_of_networks(self) -> str | None:
        """A change that can affect what the policy computes."""
        if any(self._hooks) or any(_GLOBAL_HOOKS):
            return "hooks"
        values = self._present_values()
        if self._present_sizes() != self._sizes or not all(map(operator.is_, values, self._values)):
            return REPLACED
        return None

    def change(self) -> str | None:
        """Any change that can affect a gradient step."""
        if change := self.change_of_networks():
            return change
        if not all(map(_REQUIRES_GRAD, self._trained)):
            return "frozen parameters"
        if any(any(map(hooks_of, self._trained)) for hooks_of in _TENSOR_HOOKS):
            return "hooks"
        optimized = self._optimized()
        if (
            len(optimized) != len(self._trained)
            or not all(map(operator.is_, optimized, self._trained))
            or any(len(each.param_groups) > 1 or "step" in vars(each) for each in self._optimizers)
        ):
            return "an optimizer that was changed"
        return None

    def storage(self) -> list[int]:
        """Where the weights and the optimizers' state lie. Loading or `.to()` can move them."""
        states = (state for each in self._optimizers for state in islice(each.state.values(), 1))
        steps = [state["step"] for state in states if "step" in state]
        return list(map(Tensor.data_ptr, chain(self._tensors, steps)))
