"""What a step computes in Python from the numbers that it reads, kept up to date."""

import operator
from collections.abc import Callable, Hashable
from itertools import compress, count
from typing import Any


class Formula:
    __slots__ = ("function", "operands", "sources", "value")

    def __init__(
        self,
        value: Any,
        function: Callable[..., Any] | None = None,
        operands: tuple["Formula", ...] = (),
    ) -> None:
        self.value, self.function, self.operands = value, function, operands
        #: The places of the numbers that it depends on.
        self.sources: frozenset[int] = frozenset().union(*(x.sources for x in operands))


class Formulas:
    """Those of one trace."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Formula] = {}
        self._tables: list[dict[Any, Any]] = []
        self._keys: list[Hashable] = []
        self._seen: list[object] = []
        self._kinds: list[type] = []
        #: For each number that is read: its own formula, and then all that depend on it.
        self._dependents: list[list[Formula]] = []
        #: What the step's course depended on, each with its value then and its line of code.
        self.conditions: dict[Formula, tuple[object, str]] = {}
        self._failing: set[object] = set()

    def read(self, table: dict[Any, Any], key: Hashable, value: object) -> Formula:
        if (formula := self._known.get((id(table), key))) is None:
            formula = self._known[id(table), key] = Formula(value)
            formula.sources = frozenset([len(self._keys)])
            self._tables.append(table)
            self._keys.append(key)
            self._seen.append(value)
            self._kinds.append(_kind_of(value))
            self._dependents.append([formula])
        return formula

    def apply(self, function: Callable[..., Any], *operands: Any) -> Formula:
        key = (function, *(x if isinstance(x, Formula) else repr(x) for x in operands))
        if (formula := self._known.get(key)) is None:
            parts = tuple(x if isinstance(x, Formula) else Formula(x) for x in operands)
            formula = self._known[key] = Formula(
                function(*(x.value for x in parts)), function, parts
            )
            for source in formula.sources:
                self._dependents[source].append(formula)
        return formula

    def refresh(self) -> bool | None:
        """Whether a number has changed, or None if the trace does not stand for them now."""
        now = list(map(dict.get, self._tables, self._keys))
        changed = [*compress(count(), map(operator.is_not, now, self._seen))]
        self._seen = now
        for source in changed:
            self._follow(source, now[source])
        return None if self._failing else bool(changed)

    def first_failure(self) -> str | None:
        return next((line for x, (_, line) in self.conditions.items() if x in self._failing), None)

    def _follow(self, source: int, value: object) -> None:
        own, *others = self._dependents[source]
        own.value, failing = value, self._failing
        (failing.discard if _kind_of(value) is self._kinds[source] else failing.add)(source)
        for formula in (own, *others):
            try:
                if formula.function is not None:
                    formula.value = formula.function(*[x.value for x in formula.operands])
                is_right = formula not in self.conditions or bool(
                    self.conditions[formula][0] == formula.value
                )
            except Exception:  # The step itself raises it, if it gets there.
                is_right = False
            (failing.discard if is_right else failing.add)(formula)


def _kind_of(value: object) -> type:
    return float if isinstance(value, float) else type(value)
