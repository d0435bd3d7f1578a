"""Whole programs: random networks against autograd, their loops, and other CPUs."""

import copy
import platform
import random
import re
from collections import Counter
from pathlib import Path

import pytest
import torch
from torch import nn

import sb3_mujoco as sm
from sb3_mujoco.compiler.llvm import runtime
from sb3_mujoco.compiler.llvm.cpu import FEATURES_VARIABLE
from sb3_mujoco.compiler.torch_threads import torch_threads
from tests.compiler.compiling import compiled, step_of, torch_calls
from tests.support import python

SMOOTH = [nn.Tanh, nn.GELU, nn.SiLU, nn.ELU, nn.Softplus, nn.Mish, nn.Sigmoid]
NORMS = [nn.Identity, nn.LayerNorm, nn.RMSNorm, nn.BatchNorm1d, lambda width: nn.Dropout(0.2)]
LOSSES = [
    lambda y, t: (y - t).square().mean(),
    lambda y, t: nn.functional.smooth_l1_loss(y.sum(1), t[:, 0]),
    lambda y, t: nn.functional.cross_entropy(y, t.softmax(1)),
    lambda y, t: torch.distributions.Normal(y, t.exp(), validate_args=False).log_prob(t).mean(),
    lambda y, t: (y.logsumexp(0) * y.var(0)).sum() + (y[1:] * t[:-1]).mean(),
    lambda y, t: (y @ t.T).tanh().mean() + y.gather(1, t.argmax(1, keepdim=True)).mean(),
]


class Network(nn.Module):
    def __init__(self, draw, n_inputs, n_outputs):
        super().__init__()
        self.blocks, self.joins, width = nn.ModuleList(), [], n_inputs
        for _ in range(draw.randint(0, 3)):
            new = draw.choice([width, 3, 16, 17, 70]) + (width == 1)
            layer = nn.Linear(width, new, bias=draw.random() < 0.7)
            self.blocks.append(nn.Sequential(layer, draw.choice(NORMS)(new), draw.choice(SMOOTH)()))
            self.joins.append(draw.choice(["none", "cat", "add" if new == width else "none"]))
            width = new + width * (self.joins[-1] == "cat")
        self.head = nn.Linear(width, n_outputs)

    def forward(self, x):
        for block, join in zip(self.blocks, self.joins, strict=True):
            y = block(x)
            x = torch.cat((x, y), 1) if join == "cat" else x + y if join == "add" else y
        return self.head(x)


@pytest.mark.parametrize("seed", range(24))
def test_a_random_network_and_loss_learn_as_with_autograd(seed):
    draw = random.Random(seed)
    torch.manual_seed(seed)
    size, n_inputs, n_outputs = (
        draw.choice(x) for x in ([5, 16, 33, 130, 256], [1, 7, 40], [1, 2, 21])
    )
    first, loss_of = Network(draw, n_inputs, n_outputs), draw.choice(LOSSES)
    x, t = torch.randn(size, n_inputs), torch.randn(size, n_outputs)

    def learned(kind):
        network = copy.deepcopy(first)
        optimizer = torch.optim.SGD(network.parameters(), lr=0.01, momentum=0.5)
        step = step_of(lambda: sm.minimize((loss_of(network(x), t), optimizer)), kind)
        torch.manual_seed(seed)
        with torch_threads(2):
            for _ in range(4):
                step()
        assert step.active_kind == kind
        return network.state_dict(), [each["momentum_buffer"] for each in optimizer.state.values()]

    torch.testing.assert_close(learned("compiled"), learned("eager"), atol=2e-5, rtol=1e-3)


def sac(**keys):
    settings = {"learning_starts": 10, "policy_kwargs": {"net_arch": [64, 64]}, "precision": "fp32"}
    return sm.SAC("MlpPolicy", "Hopper-v5", seed=0, device="cpu", **settings | keys).learn(13)


def test_sacs_step_has_no_more_loops_than_it_needs():
    """Besides its products, only the large loops cost much: sums for biases, and transposes."""
    (variant,) = sac()._steps.update.variants
    program = variant._program
    large = [x for x in program.plan.kernels if torch.Size(x.sizes).numel() >= 256 * 64]
    assert torch_calls(program) == ["normal_", "normal_"]
    assert len(program.plan.stages) == 3
    assert sum(x.first.op == "product" for x in program.plan.kernels) <= 45
    assert Counter(x.first.op == "product" for x in large)[False] <= 18
    assert len(program.plan.kernels) <= 155


def test_a_second_model_with_other_numbers_has_the_same_plan():
    plans = [
        sac(learning_rate=x, tau=x, gamma=1 - x)._steps.update.variants[0]._program.plan
        for x in (0.01, 0.02)
    ]
    assert plans[0] is plans[1]


def test_the_helper_thread_takes_part_and_changes_no_bit():
    x, weight = torch.randn(256, 300), torch.randn(300, 300, requires_grad=True)

    def gradient(x, weight):
        return torch.autograd.grad((x @ weight @ weight).tanh().var(0).sum(), weight)[0]

    with torch_threads(1):
        result, program = compiled(gradient, x, weight)
    alone, helper = result.clone(), runtime._helper()
    (job,) = program._stages
    for _ in range(200):
        result.zero_()
        helper.do(job._address)
        assert torch.equal(result, alone)
        if has_helped := helper._mailbox[runtime._HELPER] > 0:
            break
    assert has_helped


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 CPUs")
@pytest.mark.parametrize("features", ["+sse2,+avx,+avx2,+fma", "+sse2"])
def test_narrower_registers_give_the_same_results(features):
    """SSE2 has vectors of four numbers, as NEON does."""
    tests = (
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        Path(__file__).with_name("test_operators.py"),
    )
    out, _ = python(*tests, env={FEATURES_VARIABLE: features})
    assert re.search(r"\b\d\d passed", out)


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 CPUs")
def test_products_for_amx_are_right_on_a_model_of_its_tiles():
    out, _ = python(
        Path(__file__).with_name("amx_model.py"),
        env={FEATURES_VARIABLE: "+sse2,+amx-bf16,+amx-tile"},
    )
    assert out.split() == ["right"] * 3
