"""Multiplying by a reciprocal, where many numbers are divided by one. It is ten times as quick.

The result may be a last place off, so it is not done for one that is rounded or compared.
"""

from sb3_mujoco.compiler.lowering import graph
from sb3_mujoco.compiler.lowering.graph import Graph, Node

_SMALLEST = 1024
_EXACT = ("floor", "ceil", "trunc", "round", "eq", "ne", "lt", "le")


def with_reciprocals(old: Graph) -> Graph:
    exact: set[Node] = set()
    for x in reversed(old.nodes):
        is_sign = x.op in ("lt", "le") and 0 in map(graph.value_of, x.inputs)
        is_whole = x.op == "cast" and not x.dtype.is_floating_point
        is_passed_on = (
            x in exact and x.dtype.is_floating_point and (x.is_elementwise or x.op == "view")
        )
        if (x.op in _EXACT and not is_sign) or is_whole or is_passed_on:
            exact.update(x.inputs)

    def make(x: Node, inputs: list[Node]) -> Node:
        is_quotient = x.op == "div" and x.dtype.is_floating_point and x not in exact
        if is_quotient and x.size >= max(_SMALLEST, 8 * inputs[1].size):
            return inputs[0] * (1 / inputs[1])
        return graph.with_inputs(x, inputs)

    return old.rebuilt(make)
