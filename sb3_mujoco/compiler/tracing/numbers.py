"""Stand-ins for Python's numbers, so that a tape holds none that may change.

In a trace, a number that the step reads or gets from `.item()` is a `Number`. Where it meets a
tensor, it is an input of the tape. Where Python needs its value, as in `if`, that is *pinned*: the
tape then stands for the step only while the value is the same.
"""

import math
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes

from sb3_mujoco.compiler.tape import leaves, mapped
from sb3_mujoco.compiler.tracing.decompositions import for_each
from sb3_mujoco.compiler.tracing.formulas import Formula, Formulas
from sb3_mujoco.compiler.tracing.obstacles import UNFOLLOWED, Obstacle, line_of

_MOST_NUMBERS = 1024
_DTYPES = {float: torch.float64, int: torch.int64, bool: torch.bool}
#: torch's functions that take a tensor wherever they take a number.
_ARITHMETIC = frozenset(
    """
    add sub rsub mul div rdiv truediv rtruediv true_divide pow rpow lt le gt ge eq ne lerp where
    clamp clip clamp_min clamp_max masked_fill fill setitem addcmul addcdiv remainder floordiv
    """.split()
)
_FILLED = ("full", "full_like", "new_full", "scalar_tensor", "tensor", "as_tensor", "new_tensor")


class Table:
    """Numbers on their way between Python and a tape. Each is a block of its own."""

    def __init__(self, device: torch.device) -> None:
        self._all = torch.zeros(_MOST_NUMBERS, dtype=torch.float64, device=device)
        self._array = self._all.numpy() if device.type == "cpu" else None
        self.cells: list[Tensor] = []

    def add(self, value: float = 0) -> Tensor:
        if len(self.cells) == _MOST_NUMBERS:
            raise Obstacle("passes too many numbers to or from torch", "Keep them in tensors.")
        with _disable_current_modes():
            self.cells.append(self._all[len(self.cells)].fill_(value))
        return self.cells[-1]

    def write(self, values: list[float]) -> None:
        if self._array is None:
            self._all[: len(values)].copy_(torch.tensor(values, dtype=torch.float64), True)
        else:
            self._array[: len(values)] = values

    def read(self) -> list[float]:
        return (self._all if self._array is None else self._array)[: len(self.cells)].tolist()


class Number:
    """It has a `formula` over what the step read, or else a `tensor` that holds it.

    It is no float, so that C code cannot read it unseen, but it tells `isinstance` that it is one.
    """

    def __init__(
        self, numbers: "Numbers", kind: type, formula: Formula | None, tensor: Tensor | None
    ) -> None:
        self.numbers, self.kind, self.formula, self.tensor = numbers, kind, formula, tensor

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self.kind

    @property
    def node(self) -> None:
        """torch asks for it if it gets a stand-in while `Numbers` is off."""
        raise Obstacle("gives an attribute to torch in a backward pass", "Keep it in a tensor.")

    def pinned(self) -> Any:
        return self.numbers.pin(self)

    def __getattr__(self, name: str) -> Any:
        return (
            getattr(self.pinned(), name)
            if hasattr(self.kind, name)
            else object.__getattribute__(self, name)
        )

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(self.pinned(), dtype)

    def __deepcopy__(self, memo: object) -> "Number":
        return self


class _Real(Number, torch.SymFloat):
    """torch's functions accept its base class in place of a float."""


class _Whole(Number, torch.SymInt):
    def __index__(self) -> int:
        return self.pinned()


def _method(function: Callable[..., Any], *, swaps: bool = False, pins: bool = False) -> Any:
    def method(self: Number, *others: Any) -> Any:
        if any(isinstance(other, Tensor) for other in others):
            return NotImplemented
        operands = (*others, self) if swaps else (self, *others)
        if not all(isinstance(other, int | float) for other in others):
            return function(*mapped(Number, Number.pinned, operands))
        with UNFOLLOWED:
            result = self.numbers.apply(function, *operands)
            return result.pinned() if pins and isinstance(result, Number) else result

    return method


_function: Any
for _name in "add sub mul truediv floordiv mod pow and or xor lshift rshift".split():
    setattr(Number, f"__{_name}__", _method(getattr(operator, f"__{_name}__")))
    setattr(Number, f"__r{_name}__", _method(getattr(operator, f"__{_name}__"), swaps=True))
for _function in (operator.neg, operator.pos, abs, round, math.floor, math.ceil, math.trunc):
    setattr(Number, f"__{_function.__name__}__", _method(_function))
for _function in (*(getattr(operator, x) for x in "lt le gt ge eq ne".split()), bool, int, divmod):
    setattr(Number, f"__{_function.__name__}__", _method(_function, pins=True))
for _function in (float, hash, repr, str, format):
    setattr(Number, f"__{_function.__name__}__", lambda x, *rest, f=_function: f(x.pinned(), *rest))


class Numbers(TorchFunctionMode):
    """Those of one trace. As a mode, it puts tensors or pinned values in place of stand-ins."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.formulas, self.inputs, self.is_open = Formulas(), Table(device), True
        #: The formula of each cell of `inputs`.
        self.given: dict[Formula, Tensor] = {}
        self._converted: dict[tuple[Formula, torch.dtype], Tensor] = {}

    def of(self, formula: Formula) -> Any:
        kind = float if isinstance(formula.value, float) else type(formula.value)
        if kind not in (int, float):
            return self.pin(Number(self, kind, formula, None))
        return (_Real if kind is float else _Whole)(self, kind, formula, None)

    def apply(self, function: Callable[..., Any], *operands: Any) -> Any:
        operands = mapped(Number, lambda x: x if x.numbers is self else x.pinned(), operands)
        if not self.is_open:
            return function(*mapped(Number, Number.pinned, operands))
        if all(x.formula for x in operands if isinstance(x, Number)):
            return self.of(
                self.formulas.apply(function, *mapped(Number, lambda x: x.formula, operands))
            )
        if function.__module__ != "_operator" and function is not abs:
            return function(*mapped(Number, Number.pinned, operands))
        is_real = function is operator.truediv or any(isinstance(x, float) for x in operands)
        dtype = torch.float64 if is_real else torch.int64
        return self._held_by(function(*mapped(Number, lambda x: self._tensor(x, dtype), operands)))

    def pin(self, number: Number) -> Any:
        if number.formula is None:
            assert number.tensor is not None
            return number.kind(number.tensor)
        if self.is_open and number.formula not in self.formulas.conditions:
            self.formulas.conditions[number.formula] = (
                number.formula.value,
                line_of(sys._getframe()),
            )
        return number.formula.value

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function is Tensor.item:
            return self._held_by(args[0].detach().reshape(()), copy=True)
        if function == Tensor.data.__set__:  # type: ignore[attr-defined]
            raise Obstacle("replaces a tensor's `data`", "Change it in place, as with `copy_`.")
        if function is functional.one_hot:
            return _one_hot(
                *mapped(Number, Number.pinned, args), **mapped(Number, Number.pinned, kwargs)
            )
        found: list[Number] = []
        with UNFOLLOWED:
            mapped(Number, found.append, (args, kwargs))
        if not found:
            return function(*args, **kwargs)
        name = getattr(function, "__name__", "")
        if name.startswith("_foreach_"):
            with self:
                if (result := for_each(name, *args, **kwargs)) is not NotImplemented:
                    return result
        elif name.strip("_") in _ARITHMETIC:
            args, kwargs = self._with_tensors(name.strip("_"), list(args), dict(kwargs))
        elif name in _FILLED and isinstance(value := args[-1], Number):
            rest = mapped(Number, Number.pinned, (args[:-1], kwargs))
            return function(*rest[0], value.kind(0), **rest[1]).fill_(
                self._tensor(value, _DTYPES[value.kind])
            )
        return function(
            *mapped(Number, Number.pinned, args), **mapped(Number, Number.pinned, kwargs)
        )

    def _with_tensors(self, name: str, args: list[Any], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        tensors = [x for x in leaves((args, (*kwargs.values(),))) if isinstance(x, Tensor)]
        like = next((x for x in tensors if x.is_floating_point()), tensors[0])

        def convert(x: Any) -> Any:
            is_bound = name in ("clamp", "clip") and isinstance(x, int | float)
            if not (isinstance(x, Number) or is_bound):
                return x
            dtype = torch.result_type(like, 0.0 if isinstance(x, float) else 0)
            return self._tensor(x, torch.float32 if dtype.itemsize == 2 and like.dim() else dtype)

        factor = "value" if name.startswith("addc") else "alpha"
        if isinstance(kwargs.get(factor), Number):
            args[1] = convert(args[1]) * convert(kwargs.pop(factor))
        if name == "setitem":
            return (*args[:2], convert(args[2])), kwargs
        if name == "pow" and not isinstance(args[-1], Tensor) and args[-1] * 2 % 1 == 0:
            return args, kwargs  # Such a power is far quicker as products and roots.
        return list(map(convert, args)), {key: convert(x) for key, x in kwargs.items()}

    def _held_by(self, tensor: Tensor, *, copy: bool = False) -> Number:
        kind = float if tensor.is_floating_point() else bool if tensor.dtype == torch.bool else int
        held = tensor.to(_DTYPES[kind], copy=copy)
        return (_Real if kind is float else _Whole)(self, kind, None, held)

    def _tensor(self, x: Any, dtype: torch.dtype) -> Tensor:
        if not isinstance(x, Number) or x.numbers is not self:
            value = x.pinned() if isinstance(x, Number) else x
            return torch.full((), value, dtype=dtype, device=self.inputs._all.device)
        if x.formula is None:
            assert x.tensor is not None
            return x.tensor.to(dtype)
        if x.formula not in self.given:
            self.given[x.formula] = self.inputs.add(x.formula.value)
        if (x.formula, dtype) not in self._converted:
            self._converted[x.formula, dtype] = self.given[x.formula].to(dtype)
        return self._converted[x.formula, dtype]


def _one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """torch's own reads the lowest and the highest index into Python."""
    if num_classes < 0:
        return functional.one_hot(tensor)
    choices = torch.arange(num_classes, device=tensor.device)
    return (choices[tensor][..., None] == choices).long()
