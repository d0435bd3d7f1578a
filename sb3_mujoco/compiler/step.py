"""A function that is traced and compiled as needed, and always does what it would do in Python."""

import logging
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

import torch

from sb3_mujoco.compiler.cuda_graph import CudaGraph
from sb3_mujoco.compiler.program import Program
from sb3_mujoco.compiler.torch_threads import torch_threads
from sb3_mujoco.compiler.tracing.guards import Guard, Guards, key_of
from sb3_mujoco.compiler.tracing.trace import Trace
from sb3_mujoco.compiler.tracing.watch import Rules
from sb3_mujoco.compiler.variant import Backend, Variant

logger = logging.getLogger(__name__)

_Result = TypeVar("_Result")
#: By the name of the kind of update, with the type of device that each needs.
BACKENDS: dict[str, tuple[str, Backend]] = {
    "compiled": ("cpu", Program),
    "cuda_graph": ("cuda", CudaGraph),
}
EAGER = "eager"
_MOST_VARIANTS, _MOST_DIGESTS, _FIRST_STEPS = 16, 32, 4
#: A trace pays for itself in about so many steps. A step may be so many traces in debt.
_STEPS_FOR_A_TRACE, _MOST_DEBT = 200, 16


class Step(Generic[_Result]):
    """`function` takes no arguments, and works on tensors that it finds in attributes.

    The tensors that a call returns are overwritten by the next.

    :param name: what it is, for messages.
    :param kind: a key of `BACKENDS`, or `EAGER`.
    :param ledger: gives a dict of plain data, empty at first. Whether the step has changed too
        often to be compiled is decided from that alone, so a run that saves it resumes exactly.
    :param makes_state: whether one of the first steps is likely to make what later ones use, as
        Adam's does. It is then not traced, which would be in vain.
    """

    def __init__(
        self,
        function: Callable[[], _Result],
        name: str,
        kind: str,
        device: torch.device,
        ledger: Callable[[], dict[str, Any]],
        rules: Rules = Rules(),  # noqa: B008
        *,
        bf16: bool = False,
        makes_state: Callable[[], bool] = lambda: False,
    ) -> None:
        self._makes_state = makes_state
        self._function, self._name, self._kind, self._device = function, name, kind, device
        self._ledger, self._rules, self._bf16 = ledger, rules, bf16
        #: How the latest call ran, apart from an optimizer's first step and the like.
        self.active_kind = kind
        self.variants: list[Variant] = []
        #: The variants whose guards held when they were last checked, and all those guards.
        self._valid: list[Variant] = []
        self._guards = Guards([])
        self._moving: set[Hashable] = set()
        self._traces: Counter[str] = Counter()
        self._must_check, self._said = True, set[str]()

    def __call__(self, *, is_unchanged: bool = False) -> _Result:
        """:param is_unchanged: a promise that only numbers and tensors' values have changed."""
        ledger = self._ledger()
        if self._kind == EAGER or "gave_up" in ledger:
            return self._op_by_op(ledger.get("gave_up"))
        ledger["steps"] = ledger.get("steps", 0) + 1
        if ledger["steps"] <= _FIRST_STEPS and self._makes_state():
            return self._for_once()
        are_valid = (is_unchanged and not self._must_check) or self._guards.hold()
        for variant in self._valid if are_valid else ():
            if variant.prepare():
                break
        else:
            variant = self._find() or self._trace(ledger)
        self._must_check = variant.changes_objects
        if "gave_up" in ledger:
            return self._op_by_op(ledger["gave_up"])
        if variant.obstacle is None:
            self.active_kind = self._kind
            return variant.run()
        if not variant.obstacle.is_passing:
            return self._op_by_op(str(variant.obstacle))
        return self._for_once()

    def _for_once(self) -> _Result:
        self._must_check = True
        with torch_threads(1):  # So that a compiled run never depends on their number.
            return self._function()

    def _op_by_op(self, reason: str | None) -> _Result:
        result = self._function()  # If the step itself is at fault, that is all there is to say.
        self.active_kind = EAGER
        if reason is not None and reason not in self._said:
            self._said.add(reason)
            logger.warning("%s runs op by op, which is slower: %s", self._name, reason.strip())
        return result

    def _find(self) -> Variant | None:
        self._valid = [x for x in self.variants if all(map(Guard.holds, x.trace.guards))]
        self._guards = Guards(guard for x in self._valid for guard in x.trace.guards)
        return next((variant for variant in self._valid if variant.prepare()), None)

    def _trace(self, ledger: dict[str, Any]) -> Variant:
        cause, n_moving = self._cause(), len(self._moving)
        for variant in self.variants:
            self._moving |= {
                key_of(dict.get, x.args) for x in variant.trace.guards if _has_moved(x)
            } & variant.trace.watch.movable
        trace = Trace(self._function, self._device, self._rules, self._moving, bf16=self._bf16)
        self._charge(ledger, trace, cause, is_free=len(self._moving) > n_moving)
        variant = Variant(trace, BACKENDS[self._kind][1])
        if variant.obstacle is not trace.obstacle:
            ledger["gave_up"] = str(variant.obstacle)
        if not (variant.obstacle and variant.obstacle.is_passing):
            self.variants = [variant, *self.variants[: _MOST_VARIANTS - 1]]
        self._find()
        return variant

    def _charge(self, ledger: dict[str, Any], trace: Trace, cause: str, *, is_free: bool) -> None:
        """A resumed run traces again what it has paid for, and that must not count."""
        digest, known = trace.digest(), ledger.setdefault("known", [])
        self._traces[digest] += not is_free
        if digest in known and self._traces[digest] <= _MOST_DEBT:
            return
        known[:] = [*known[1 - _MOST_DIGESTS :], digest]
        ledger["paid_at"] = max(ledger.get("paid_at", 0), ledger["steps"]) + _STEPS_FOR_A_TRACE
        if ledger["paid_at"] - ledger["steps"] > _MOST_DEBT * _STEPS_FOR_A_TRACE:
            ledger["gave_up"] = str(trace.obstacle or cause)

    def _cause(self) -> str:
        """Why the newest variant does not serve."""
        trace = self.variants[0].trace if self.variants else None
        if trace and (broken := next((x for x in trace.guards if not x.holds()), None)):
            name = f"`{broken.args[-1]}`" if isinstance(broken.args[-1], str) else "a value"
            return (
                f"{broken.where} reads {name}, which keeps changing. Keep what changes as a number "
                "or a tensor, in an attribute of the model."
            )
        where = (trace and trace.numbers.formulas.first_failure()) or "the step"
        return (
            f"{where} needs the value of a number that keeps changing, as `math` and `float` do. "
            "Use arithmetic or torch, or compute it in `train` and keep it as an attribute."
        )


def _has_moved(guard: Guard) -> bool:
    return guard.function is dict.get and type(guard.value) is torch.Tensor and not guard.holds()
