"""Operators in terms of simpler ones. Most are torch's own, and the rest are here.

They run in place of the operator while a step is traced. `NotImplemented` leaves it as it is.
Those that draw random numbers draw what the operator would.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table

Decomposition = Callable[..., Any]
_WITH_BACKWARD = """
    elu gelu glu hardsigmoid hardswish leaky_relu mish silu softplus _prelu_kernel logit
    huber_loss mse_loss smooth_l1_loss binary_cross_entropy native_layer_norm native_batch_norm
    native_group_norm _fused_rms_norm
""".split()
_OF_TORCH = {
    *_WITH_BACKWARD,
    *(f"{name}_backward" for name in _WITH_BACKWARD),
    *"""
    _softmax _softmax_backward_data _log_softmax _log_softmax_backward_data sigmoid_backward celu
    hardtanh_backward log_sigmoid_forward log_sigmoid_backward threshold softshrink hardshrink
    binary_cross_entropy_with_logits nll_loss_forward nll_loss_backward logsumexp logaddexp
    nan_to_num isinf isposinf isneginf xlogy frac mv dot _weight_norm_interface embedding
    """.split(),
}
#: Up to this length, comparing all pairs is quicker than torch's sort.
_LONGEST_SORTED = 128
_OURS: dict[str, Decomposition] = {}


@functools.cache
def decomposition_of(operator: Any) -> Decomposition | None:
    name = operator.overloadpacket.__name__
    if operator.namespace != "aten":
        return getattr(operator, "impl_aten", None)
    if name.startswith("_foreach_"):
        return functools.partial(for_each, name)
    if name in _OF_TORCH:
        return decomposition_table.get(operator)
    if name.removesuffix("_") in _OF_TORCH:
        function = getattr(torch.ops.aten, name[:-1])
        return lambda x, *args, **kwargs: x.copy_(function(x, *args, **kwargs))
    return _OURS.get(name)


def for_each(name: str, *args: Any, **kwargs: Any) -> Any:
    """One of torch's `_foreach_` functions, on one tensor after another."""
    name = name.removeprefix("_foreach_")
    function = torch.linalg.vector_norm if name == "norm" else getattr(Tensor, name, None)
    if function is None:
        return NotImplemented
    rows = zip(
        *(x if isinstance(x, list | tuple) else [x] * len(args[0]) for x in args), strict=True
    )
    if name.startswith("addc") and len(args) == 4:
        results = [function(*row[:3], value=row[3]) for row in rows]
    else:
        results = [function(*row, **kwargs) for row in rows]
    return None if name.endswith("_") else results


def _decomposes(name: str) -> Callable[[Decomposition], Decomposition]:
    return functools.partial(_OURS.setdefault, name)


@_decomposes("addmm")
def _addmm(bias: Tensor, a: Tensor, b: Tensor, beta: float = 1, alpha: float = 1) -> Any:
    return a.mm(b) + bias if beta == alpha == 1 else NotImplemented


@_decomposes("bmm")
def _bmm(a: Tensor, b: Tensor) -> Any:
    if 1 in (*a.shape[1:], b.shape[2]):
        return (a[..., None] * b[:, None]).sum(2)
    return (
        torch.stack([x.mm(y) for x, y in zip(a, b, strict=True)])
        if len(a) <= 16
        else NotImplemented
    )


@_decomposes("convolution_backward")
def _convolution_backward(gradient: Tensor, *args: Any) -> Any:
    """Each of the three gradients by itself."""
    *given, wanted = args
    if sum(wanted) == 1 and not wanted[2]:
        return NotImplemented
    backward, masks = (
        torch.ops.aten.convolution_backward,
        ([True, False, False], [False, True, False]),
    )
    parts = (backward(gradient, *given, x)[i] if wanted[i] else None for i, x in enumerate(masks))
    return *parts, gradient.sum([0, *range(2, gradient.dim())]) if wanted[2] else None


@_decomposes("stack")
def _stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    return torch.cat([x.unsqueeze(dim) for x in tensors], dim)


@_decomposes("slice_backward")
def _slice_backward(gradient: Tensor, shape: Sequence[int], *where: int) -> Tensor:
    whole = gradient.new_zeros(shape)
    torch.ops.aten.slice(whole, *where).copy_(gradient)
    return whole


@_decomposes("select_backward")
def _select_backward(gradient: Tensor, shape: Sequence[int], dim: int, index: int) -> Tensor:
    whole = gradient.new_zeros(shape)
    whole.select(dim, index).copy_(gradient)
    return whole


@_decomposes("var_mean")
def _var_mean(x: Tensor, dim: Any = None, correction: Any = None, keepdim: bool = False) -> Any:
    squares = (x - x.mean(dim, keepdim=True)).square().sum(dim, keepdim=keepdim)
    count = x.numel() // max(squares.numel(), 1) - (1 if correction is None else correction)
    return squares / max(count, 0), x.mean(dim, keepdim=keepdim)


@_decomposes("linalg_vector_norm")
def _norm(
    x: Tensor, order: float = 2, dim: Any = None, keepdim: bool = False, dtype: Any = None
) -> Any:
    if order == math.inf:
        return x.abs().amax(dim or (), keepdim)
    if order not in (1, 2) or dtype:
        return NotImplemented
    return x.abs().sum(dim, keepdim) if order == 1 else x.square().sum(dim, keepdim).sqrt()


def _extreme(amax: Decomposition, x: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    """And the first place that has it."""
    if dim is None or not x.dim():
        return amax(x) if dim is None else NotImplemented
    best, size = amax(x, dim, True), x.shape[dim]
    places = torch.arange(size).view(-1, *[1] * (x.dim() - 1 - dim % x.dim()))
    first = torch.where((x == best) | (x != x), places, size).amin(dim, keepdim)
    return best if keepdim else best.squeeze(dim), first


def _place_of_extreme(
    amax: Decomposition, x: Tensor, dim: Any = None, keepdim: bool = False
) -> Any:
    return NotImplemented if dim is None or not x.dim() else _extreme(amax, x, dim, keepdim)[1]


@_decomposes("sort")
def _sort(x: Tensor, dim: int = -1, descending: bool = False, stable: Any = None) -> Any:
    """Each number's rank is the count of those that come before it."""
    if not (x.dtype == torch.float32 and x.dim() and 0 < x.shape[dim] <= _LONGEST_SORTED):
        return NotImplemented
    x = x.movedim(dim, -1)
    keys, places = torch.where(x.isnan(), math.inf, x), torch.arange(x.shape[-1], dtype=torch.int32)
    keys = -keys if descending else keys
    own, other = keys[..., None], keys[..., None, :]
    ranks = torch.where(places < places[:, None], other <= own, other < own).sum(
        -1, dtype=torch.int32
    )
    is_here = ranks[..., None, :] == places[:, None]
    values, indices = (
        torch.where(is_here, y, 0).sum(-1, dtype=y.dtype) for y in (x[..., None, :], places)
    )
    return values.movedim(-1, dim), indices.long().movedim(-1, dim)


@_decomposes("multinomial")
def _multinomial(odds: Tensor, count: int, replacement: bool = False, generator: Any = None) -> Any:
    if count > 1:
        return NotImplemented
    return (odds / torch.empty_like(odds).exponential_(generator=generator)).argmax(-1, True)


@_decomposes("normal")
def _normal(mean: Any, std: Any = 1, *size: Any, generator: Any = None, **options: Any) -> Any:
    if size or not isinstance(mean, Tensor):
        return NotImplemented
    shape = torch.broadcast_shapes(mean.shape, getattr(std, "shape", ()))
    return mean.new_empty(shape).normal_(generator=generator) * std + mean


def _drawn(
    empty: Decomposition, fill: Decomposition, *args: Any, generator: Any = None, **options: Any
) -> Tensor:
    return fill(empty(*args, **options), generator=generator)


for _name, _amax in {"max": torch.amax, "min": torch.amin}.items():
    _OURS[_name] = functools.partial(_extreme, _amax)
    _OURS[f"arg{_name}"] = functools.partial(_place_of_extreme, _amax)
for _name, _fill in {"randn": Tensor.normal_, "rand": Tensor.uniform_}.items():
    _OURS[_name] = functools.partial(_drawn, torch.empty, _fill)
    _OURS[f"{_name}_like"] = functools.partial(_drawn, torch.empty_like, _fill)
_OURS["var"] = lambda *args, **kwargs: _var_mean(*args, **kwargs)[0]
_OURS["std"] = lambda *args, **kwargs: _var_mean(*args, **kwargs)[0].sqrt()
_OURS["repeat"] = lambda x, counts: (
    x.expand([n * size for n, size in zip(counts, x.shape, strict=True)]).clone()
    if len(counts) == x.dim() and all(1 in pair for pair in zip(counts, x.shape, strict=True))
    else NotImplemented
)
