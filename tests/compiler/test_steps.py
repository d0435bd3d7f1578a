"""A compiled step does what Python would. The same step op by op is the truth."""

import copy
import itertools
import math
import random
import time

import numpy as np
import pytest
import torch
from torch import nn

import sb3_mujoco as sm
from sb3_mujoco.compiler.llvm import functions
from sb3_mujoco.compiler.tracing.watch import Rules
from tests.compiler.compiling import step_of

WEIGHT, CALLS = 1.0, 0


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.clone()

    @staticmethod
    def backward(context, gradient):
        return -torch.from_numpy(gradient.numpy().copy())


class Learner:
    """`extra` gives one more term of its loss, and `between` changes it between two steps."""

    shared = 1.0

    def __init__(self, extra):
        torch.manual_seed(0)
        random.seed(0)
        np.random.seed(0)
        self.extra, self.network, self.x = extra, nn.Linear(3, 1), torch.randn(5, 3)
        self.optimizer = torch.optim.SGD(self.network.parameters(), lr=0.01)
        self.time, self.count, self.is_on, self.notes, self.last = 0, 0, False, [], torch.zeros(())
        self.table, self.row, self.array = {"a": 1.0}, [1.0], np.ones(2)
        self.counter, self.steps = itertools.count(), torch.tensor(0)
        self.rng = np.random.default_rng(0)

    def step(self):
        y = self.network(self.x).mean()
        loss = y.square() + self.extra(self, y)
        sm.minimize((loss, self.optimizer))
        self.note("loss", loss.item() * 2)

    def note(self, name, value):
        self.notes.append((name, value))

    def between(self):
        global WEIGHT  # noqa: PLW0603
        self.time += 1
        self.is_on = self.time > 20
        self.table["a"] = self.row[0] = self.array[1] = WEIGHT = Learner.shared = 1 / self.time
        self.moving = torch.tensor(1 / self.time)
        self.optimizer.param_groups[0]["lr"] = 0.01 / self.time

    @property
    def ramp(self):
        return min(1.0, self.time / 10)


def counts(self, y):
    self.count += 1
    return y / self.count


def averages(self, y):
    self.last = 0.9 * self.last + y.detach()
    return y * self.last


def warms_up(self, y):
    self.steps += 1
    return y if self.steps > 12 else -y


def counts_globally(self, y):
    global CALLS  # noqa: PLW0603
    CALLS += 1
    return y / CALLS


def counts_in_the_class(self, y):
    Learner.shared += 1
    return y * Learner.shared


def replaces_data(self, y):
    self.network.bias.data = self.network.bias.data * 0.9
    return y


def appends(self, y):
    self.row.append(1.0)
    return y / len(self.row)


def through_a_closure():
    state = {"n": 0}

    def extra(self, y):
        state["n"] += 1
        return y / state["n"]

    return extra


COMPILED = {
    "an attribute": lambda self, y: y * self.time + (1 - 0.9**self.time) * y**2,
    "a name made at run time": lambda self, y: y * getattr(self, "ti" + "me".lower()),
    "a property": lambda self, y: y * self.ramp,
    "a late switch": lambda self, y: y if self.is_on else 0,
    "every third step": lambda self, y: y if self.time % 3 == 0 else -y,
    "an item of a dict": lambda self, y: y.clamp(-self.table["a"], 0.9),
    "a power": lambda self, y: (y.abs() + 1) ** (0.6 + self.time / 997),
    "a number as a tensor": lambda self, y: y * torch.tensor(self.time / 9).exp(),
    "a tensor that is replaced": lambda self, y: y * self.moving,
    "a counter": counts,
    "a counter in a closure's dict": through_a_closure,
    "a running mean": averages,
    "a counter in a tensor": warms_up,
    "an item": lambda self, y: y / (abs(y.item()) + 1),
    "torch's random numbers": lambda self, y: (
        nn.functional.dropout(y.expand(9)).sum() + torch.rand(()) * y
    ),
    "an unknown operator": lambda self, y: torch.lgamma(y.abs() + 1),
}
OP_BY_OP = {
    "reads `WEIGHT`, which keeps changing": lambda self, y: y * WEIGHT,
    "reads `shared`, which keeps changing": lambda self, y: y * self.shared,
    "keeps changing. Keep": lambda self, y: y * self.row[0],
    "reads a value, which keeps": lambda self, y: y * self.array[1],
    "as `math` and `float` do": lambda self, y: y * math.exp(-self.time / 9),
    "Draw with torch": lambda self, y: y * random.random(),
    "draws from Python or NumPy": lambda self, y: y * np.random.rand(),
    "as in `torch.rand`": lambda self, y: y * self.rng.normal(),
    "`torch.where` in place of `if`": lambda self, y: y if y > 0 else -2 * y,
    "takes a tensor's values into Python": lambda self, y: y * y.detach().numpy().item(),
    "Compute with torch": lambda self, y: Reversed.apply(y),
    "multiply by a mask": lambda self, y: y * self.x[self.x > y].sum(),
    "uses a count": lambda self, y: y * next(self.counter),
    "calls `time`": lambda self, y: y * (time.time() > 0),
    "sets `CALLS`": counts_globally,
    "a class, a closure": counts_in_the_class,
    "a tensor's `data`": replaces_data,
    "changes a list": appends,
}


def learner_and_step(extra, kind, ledger=None):
    globals().update(CALLS=0)
    learner = Learner(extra() if extra is through_a_closure else extra)
    return learner, step_of(learner.step, kind, ledger, rules=Rules(deferred=(Learner.note,)))


def trained(extra, kind):
    learner, step = learner_and_step(extra, kind)
    for _ in range(40):
        learner.between()
        step()
    state = learner.network.state_dict(), learner.count, learner.last, learner.steps, torch.rand(1)
    return (*state, [value for _, value in learner.notes]), step


@pytest.mark.parametrize("name", COMPILED)
def test_what_changes_is_followed_and_stays_compiled(name, messages):
    (ours, step), (truth, _) = (trained(COMPILED[name], kind) for kind in ("compiled", "eager"))
    torch.testing.assert_close(ours, truth, atol=1e-6, rtol=1e-5)
    assert (step.active_kind, messages()) == ("compiled", [])
    assert len(step.variants) <= 4


@pytest.mark.parametrize("words", OP_BY_OP)
def test_what_cannot_be_followed_runs_op_by_op_and_one_line_says_where(words, messages):
    extra = OP_BY_OP[words]
    (ours, step), (truth, _) = (trained(extra, kind) for kind in ("compiled", "eager"))
    torch.testing.assert_close(ours, truth, atol=1e-6, rtol=1e-5)
    (message,) = messages()
    assert (step.active_kind, words in message) == ("eager", True), message
    line = int(message.split(f"{__file__}:")[1].split()[0])
    assert (
        line in {line for _, _, line in extra.__code__.co_lines()}
        or extra.__code__.co_names[0] == "Reversed"
    )


@pytest.mark.parametrize(
    "extra",
    [
        *(COMPILED[x] for x in ("an attribute", "a late switch", "a running mean")),
        OP_BY_OP["reads `WEIGHT`, which keeps changing"],
        OP_BY_OP["as `math` and `float` do"],
    ],
)
def test_no_bit_depends_on_when_a_trace_was_made(extra):
    def weights(restarts):
        ledger = {}
        learner, step = learner_and_step(extra, "compiled", ledger)
        for index in range(30):
            if index in restarts:
                step = step_of(
                    learner.step, ledger=(ledger := copy.deepcopy(ledger)), rules=step._rules
                )
            learner.between()
            step()
        return learner.network.state_dict(), learner.notes

    ours, unbroken = weights((1, 5, 16, 17, 25)), weights(())
    torch.testing.assert_close(ours[0], unbroken[0], atol=0, rtol=0)
    assert ours[1] == unbroken[1]


def test_gradients_that_a_step_leaves_behind_are_there_for_the_next():
    def weights(kind):
        learner = Learner(None)

        def step():
            learner.network(learner.x).square().mean().backward()
            if learner.time % 3 == 0:
                learner.optimizer.step()
                learner.optimizer.zero_grad()

        compiled = step_of(step, kind)
        for _ in range(10):
            learner.between()
            compiled()
        assert compiled.active_kind == kind
        return learner.network.weight, learner.network.weight.grad

    torch.testing.assert_close(weights("compiled"), weights("eager"))


def test_an_error_of_the_step_is_raised_as_it_is_and_leaves_no_trace(messages):
    learner, step = learner_and_step(lambda self, y: y / (1 // (3 - self.time) + 1), "compiled")
    for _ in range(2):
        learner.between()
        step()
    learner.between()
    with pytest.raises(ZeroDivisionError):
        step()
    assert type(learner.optimizer.param_groups[0]["lr"]) is float
    assert "__getattribute__" not in {*vars(Learner), *vars(nn.Linear)}
    assert messages() == []


def test_a_program_that_differs_from_torch_is_not_used(monkeypatch, messages):
    monkeypatch.setitem(functions.OPERATIONS, "cos", functions.OPERATIONS["sin"])
    (ours, _), (truth, _) = (
        trained(lambda self, y: 9 * y * (y.cos() + 0.125), x) for x in ("compiled", "eager")
    )
    torch.testing.assert_close(ours, truth, atol=0, rtol=0)
    (message,) = messages()
    assert "differ from torch's" in message


def test_a_number_that_changes_at_every_step_adds_no_trace_and_no_memory():
    learner, step = learner_and_step(COMPILED["an attribute"], "compiled")
    sizes = []
    for _ in range(3):
        for _ in range(500):
            learner.between()
            step()
        (variant,) = step.variants
        sizes.append(len(variant.trace.numbers.formulas._known))
    assert len(set(sizes)) == 1
