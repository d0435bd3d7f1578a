"""Each operator, forward and backward, against torch."""

import math

import pytest
import torch
from torch.nn import functional as f

from tests.compiler.compiling import compiled, torch_calls


def ranks(x, count):
    return (x.detach().abs() * 1000).long() % count


def written(x, where, value):
    x = x.clone()
    x[where] = value
    return x


#: Of x [21, 37] and y [21, 37].
NATIVE = {
    "arithmetic": lambda x, y: (2 - x) * y / (y * y + 1) + x.add(y, alpha=3) - 1 / (x.abs() + 1),
    "powers": lambda x, y: x**2 + x**3 + (y.abs() + 1) ** -0.5 + 2**x + (y.abs() + 1) ** x,
    "functions": lambda x, y: x.exp() + y.tanh() + x.erf() + y.sin() * x.cos() + x.expm1(),
    "logarithms": lambda x, y: (x.abs() + 0.1).log() + y.abs().log1p() + (x * x + 1).rsqrt(),
    "rounding": lambda x, y: x.floor() + y.ceil() * x.round() + (3 * y).trunc() + x.sign(),
    "bounds": lambda x, y: x.clamp(-0.5, 1) + x.clamp(min=y) + torch.min(x, y) + f.hardtanh(y),
    "choices": lambda x, y: torch.where((x > y) & ~(y <= 0), x, 2 * y).masked_fill(x.isnan(), 1),
    "lerp": lambda x, y: x.lerp(y, 0.2) + x.lerp(y, 0.9) + x.addcmul(x, y, value=2),
    "activations": lambda x, y: f.elu(x) + f.gelu(y) + f.silu(x) + f.mish(y) + f.leaky_relu(x),
    "more activations": lambda x, y: f.softplus(x) + y.sigmoid() + f.selu(x) + f.logsigmoid(y),
    "in place": lambda x, y: f.elu((x * y).mul_(2).relu_() - 1, inplace=True),
    "sums": lambda x, y: x.sum(0) * y.mean(1, keepdim=True) + x.sum() + (y / 2).amax((0, 1)),
    "moments": lambda x, y: x.var(0) + y.std() + x.norm(dim=1, keepdim=True) + y.norm(1),
    "extremes": lambda x, y: x.max(1).values[:, None] + y.min(0).values + x.max() + y.amin(0),
    "places": lambda x, y: x[:, 0] * x.argmax(1) + y.argmin(0).sum() + (x > 2).any(1) + y[0, 0],
    "softmax": lambda x, y: x.softmax(0) + y.log_softmax(1) + x.logsumexp(1, keepdim=True),
    "losses": lambda x, y: f.mse_loss(x, y) + f.smooth_l1_loss(x, y) + f.huber_loss(x, y),
    "layer norm": lambda x, y: f.layer_norm(x, [37], y[0], y[1]) + f.rms_norm(y, [37], x[0]),
    "batch norm": lambda x, y: f.batch_norm(x, None, None, y[0], y[1], training=True),
    "products": lambda x, y: (x @ y.T @ x).tanh() + x @ y[0, :, None] + (x.T @ y)[:21],
    "batched products": lambda x, y: x.view(3, 7, 37) @ y.view(3, 7, 37).mT + x[0] @ y[0],
    "slices": lambda x, y: x[2:9, ::2] * y[3:10, 18:] + x[5, 1:20] + y.T[:7, :19],
    "cat": lambda x, y: torch.cat((x, y[:, :3], x * y), 1) + torch.cat((x[:4], y[4:]))[:, :1],
    "stack": lambda x, y: torch.stack((x, y.exp()), 1).flatten(1).chunk(2, 1)[1] * y,
    "reshapes": lambda x, y: (
        (x.T * 2).reshape(21, 37) + y.view(7, 3, 37).transpose(0, 1).flatten(0, 1)
    ),
    "writes": lambda x, y: written(x, (slice(2, 5), 3), y[0, :3]) + written(y, slice(1, 9, 3), 2),
    "gather": lambda x, y: x.gather(1, ranks(y, 37)[:, :1]) + y.gather(0, ranks(x, 21)),
    "take along": lambda x, y: (
        x + torch.stack((x, y)).detach().take_along_dim(ranks(x, 2)[None, :, :1], 0)[0] * y
    ),
    "scatter": lambda x, y: x.scatter_add(1, ranks(y, 37), y).scatter_add(1, ranks(x, 37), x),
    "lookups": lambda x, y: (
        x * y.detach()[ranks(x[:, 0], 21) - 21] + y * y.detach()[:, ranks(x[0], 37)]
    ),
    "whole numbers": lambda x, y: x * ((ranks(x, 50) - 25) // 7) + y * ((ranks(y, 50) - 25) % 7),
    "one hot": lambda x, y: x * f.one_hot(ranks(y[:, 0], 37), 37) + y * torch.arange(37),
    "sort": lambda x, y: (
        x.detach().round().sort(descending=True, stable=True)[1] * y + x * y.detach().sort(0)[0]
    ),
    "types": lambda x, y: x.double().exp().float() + y * ranks(x, 255).byte() + y.bfloat16() * 3,
    "truth": lambda x, y: x * ((ranks(x, 255).byte() > 100) ^ (y > 0)) + y * (x > 0).sum(0),
}
THROUGH_TORCH = {
    "cumsum": lambda x, y: (x * y).cumsum(1).tanh(),
    "convolution": lambda x, y: f.conv2d((x * 2)[None, None], y[None, None, :3, :3]).relu(),
    "topk": lambda x, y: x.topk(3).values * y[:, :3],
    "index_put_": lambda x, y: written(x, ranks(y[0, :1], 21), y[1]) * y,
    "_to_copy": lambda x, y: (x * 2).half().float() * y,
}


def with_gradients(function):
    def both(x, y):
        result = function(x, y)
        weights = torch.arange(result.numel()).view(result.shape).sin()
        return result, *torch.autograd.grad((result * weights).sum(), (x, y))

    return both


@pytest.mark.parametrize("name", NATIVE | THROUGH_TORCH)
def test_an_operator_and_its_gradient_are_torchs(name):
    torch.manual_seed(0)
    inputs = [torch.randn(21, 37, requires_grad=True) for _ in range(2)]
    function = with_gradients((NATIVE | THROUGH_TORCH)[name])
    results, program = compiled(function, *inputs)
    torch.testing.assert_close(results, function(*inputs), atol=2e-4, rtol=2e-5)
    assert torch_calls(program) == [] if name in NATIVE else name in torch_calls(program)


@pytest.mark.parametrize("name", "exp expm1 log log1p tanh erf sigmoid sqrt relu".split())
def test_a_function_is_right_to_a_few_last_places_and_at_its_edges(name):
    sizes = torch.logspace(-30, 30, 2000)
    edges = torch.tensor([0, 1, -1, 88.5, 89, -200, math.inf, -math.inf, math.nan])
    x = torch.cat((sizes, -sizes, torch.linspace(-20, 20, 4000), edges))
    result, _ = compiled(getattr(torch, name), x)
    truth = getattr(torch, name)(x.double()).float()
    torch.testing.assert_close(result, truth, rtol=1e-6, atol=1e-37, equal_nan=True)


@pytest.mark.parametrize(
    "function", [torch.amax, torch.amin, torch.argmax, lambda x, d: x.sort(d)[0]]
)
@pytest.mark.parametrize("dim", [0, 1])
def test_nan_is_not_lost(function, dim):
    x = torch.randn(40, 5)
    x[3, 2] = math.nan
    result, _ = compiled(lambda x: function(x, dim), x)
    torch.testing.assert_close(result, function(x, dim), equal_nan=True)


@pytest.mark.parametrize("index", [-6, 5, 10**12])
def test_an_index_out_of_range_is_an_error(index):
    with pytest.raises(IndexError, match="out of range"):
        compiled(lambda x, i: x[i], torch.ones(5, 3), torch.tensor([0, 4, index]))


@pytest.mark.parametrize(
    "draw",
    [
        torch.randn_like,
        torch.rand_like,
        lambda x: f.dropout(x, 0.3),
        lambda x: torch.normal(x, x.abs()),
        lambda x: torch.multinomial(x.softmax(1), 1),
        lambda x: x[torch.randperm(21)] + torch.randint(5, x.shape),
        lambda x: (torch.rand(3), torch.bernoulli(x.sigmoid()) + torch.randn(37))[1],
    ],
)
def test_a_seed_gives_torchs_draws(draw):
    x = torch.randn(21, 37)
    torch.manual_seed(1)
    ours = compiled(draw, x)[0], torch.rand(1)
    torch.manual_seed(1)
    torch.testing.assert_close(ours, (draw(x), torch.rand(1)))


@pytest.mark.parametrize("shape", [(64, 64, 64), (65, 101, 70), (200, 515, 130), (70, 1100, 300)])
@pytest.mark.parametrize("bf16", [False, True])
def test_a_product_of_any_size(shape, bf16):
    rows, depth, columns = shape
    x, weight = (torch.randn(n, depth, requires_grad=True) for n in (rows, columns))
    upstream = torch.randn(rows, columns)

    def layer(x, weight, upstream):
        y = x @ weight.T
        return y.tanh(), *torch.autograd.grad(y, (x, weight), upstream)

    a, b, g = (
        (each.bfloat16() if bf16 else each).detach().double() for each in (x, weight, upstream)
    )
    results, _ = compiled(layer, x, weight, upstream, bf16=bf16)
    truth = [each.float() for each in ((a @ b.T).tanh(), g @ b, g.T @ a)]
    torch.testing.assert_close(list(results), truth, atol=3e-4, rtol=1e-5)
