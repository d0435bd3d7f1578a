"""Computing no more of a value than is read.

Autograd gives the gradient for all of a critic's input, where the actor needs only its actions'.
"""

from collections.abc import Iterator

from sb3_mujoco.compiler.lowering import graph
from sb3_mujoco.compiler.lowering.graph import Box, Graph, Node


def narrowed(old: Graph) -> Graph:
    wanted = {root: graph.whole(root.shape) for root in old.roots}
    for x in reversed(old.nodes):
        for each, box in zip(x.inputs, _needs(x, wanted[x]), strict=True):
            pairs = zip(box, wanted.get(each, box), strict=True)
            wanted[each] = tuple((min(a[0], b[0]), max(a[1], b[1])) for a, b in pairs)

    def make(x: Node, inputs: list[Node]) -> Node:
        box = wanted[x]
        if box == graph.whole(x.shape) or not (x.is_elementwise or x.op == "product"):
            return graph.with_inputs(x, inputs)
        parts = map(graph.sliced, inputs, _needs(x, box))
        small = graph.node(x.op, parts, [high - low for low, high in box], x.dtype, x.arg)
        # It keeps the old shape, and so reaches past its memory where nothing is read.
        forms = zip(box, graph.identity(x.shape), strict=True)
        moved = tuple((-low, *form[1:]) for (low, _), form in forms)
        return graph.node("view", [small], x.shape, x.dtype, moved)

    return old.rebuilt(make)


def _needs(x: Node, box: Box) -> Iterator[Box]:
    """Of each input, for that `box` of `x`."""
    if x.op == "view":
        yield graph.reach(x.arg, box)
    elif x.op == "product":
        depth = (0, x.inputs[0].shape[1])
        yield from ((box[0], depth), (depth, box[1]))
    else:
        for each in x.inputs:
            index = graph.identity(each.shape)
            yield graph.reach(index, box) if x.is_elementwise else graph.whole(each.shape)
