"""Each kernel of the compiled update against torch's autograd, on shapes that fit no register."""

import itertools

import numpy as np
import pytest
import torch
from sb3_contrib.common.utils import quantile_huber_loss
from stable_baselines3.common.distributions import (
    DiagGaussianDistribution,
    MultiCategoricalDistribution,
    SquashedDiagGaussianDistribution,
)
from torch import nn

from sb3_mujoco.algorithms.updates.compiled.action_heads import CategoricalHead, GaussianHead
from sb3_mujoco.algorithms.updates.compiled.engine.elementwise import elementwise
from sb3_mujoco.algorithms.updates.compiled.engine.program import empty
from sb3_mujoco.algorithms.updates.compiled.engine.vectors import Vector
from sb3_mujoco.algorithms.updates.compiled.kernels import copies, functions, losses, reductions
from sb3_mujoco.algorithms.updates.compiled.kernels.product import product
from sb3_mujoco.algorithms.updates.compiled.network import Network
from sb3_mujoco.algorithms.updates.compiled.parameters import Adam, Parameters
from sb3_mujoco.algorithms.updates.compiled.squashed_gaussian import SquashedSample
from sb3_mujoco.algorithms.updates.problems import ACTIVATIONS, ensemble_parameters, layers_of


@pytest.fixture(params=range(12))
def sizes(request):
    """Four sizes from 1 to 150, small ones as often as large ones."""
    torch.manual_seed(request.param)
    return (150 ** torch.rand(4)).int().tolist()


def random(*shape, scale=1.0):
    return (scale * torch.randn(shape)).requires_grad_()


def array(tensor):
    return tensor.detach().numpy().copy()


def assert_close(ours, theirs, tolerance=1e-5):
    theirs = array(theirs).reshape(np.shape(ours))
    np.testing.assert_allclose(ours, theirs, atol=tolerance * max(1e-3, np.abs(theirs).max()))


@pytest.mark.parametrize("bf16", [False, True])
def test_the_product_of_any_two_layouts(sizes, bf16):
    rows, inner, columns, _ = sizes
    a, b = random(rows, inner), random(inner, columns)
    bias, gate = random(rows, 1), random(rows, columns)
    truth = a.bfloat16().float() @ b.bfloat16().float() if bf16 else a @ b
    for orders in itertools.product("CF", repeat=2):
        factors = [np.asarray(array(x), order=o) for x, o in zip((a, b), orders, strict=True)]
        assert_close(product(*factors, bf16=bf16), truth)
        assert_close(
            product(*factors, bias=array(bias), relu=True, bf16=bf16), (truth + bias).relu()
        )
        assert_close(product(*factors, gate=array(gate), bf16=bf16), truth * (gate > 0))


@pytest.mark.parametrize("bf16", [False, True])
def test_a_product_that_is_taken_in_bands(bf16):
    torch.manual_seed(0)
    a, b, bias, gate = random(301, 700), random(700, 37), random(301, 1), random(301, 37)
    truth = a.bfloat16().float() @ b.bfloat16().float() if bf16 else a @ b
    ours = product(array(a), array(b), bias=array(bias), gate=array(gate), bf16=bf16)
    assert_close(ours, (truth + bias) * (gate > 0))


def test_a_kernel_writes_nothing_beside_its_result(sizes):
    rows, inner, columns, _ = sizes
    a, b, x = map(array, (random(rows, inner), random(inner, columns), random(columns, rows)))
    for write in (lambda out: product(a, b, out=out), lambda out: copies.copy(out, x.T)):
        frame = np.full((rows + 20, columns + 80), 7, np.float32)
        write(frame[1 : rows + 1, 1 : columns + 1])
        assert (frame != 7).sum() == rows * columns


@elementwise
def _functions(x: Vector) -> tuple[Vector, Vector, Vector, Vector]:
    return functions.exp(x), functions.expm1(x), functions.tanh(x), functions.log(abs(x))


def test_the_functions_are_as_exact_as_float32_and_keep_nan():
    sizes = np.geomspace(1e-30, 80, 20_000, dtype=np.float32)
    x = np.concatenate((sizes, -sizes, [np.nan]), dtype=np.float32)[None]
    truths = np.exp, np.expm1, np.tanh, lambda x: np.log(abs(x))
    for ours, truth in zip(_functions(x), truths, strict=True):
        np.testing.assert_allclose(ours, truth(x.astype(float)), rtol=5e-7, equal_nan=True)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_networks_output_and_gradients(sizes, activation):
    *widths, batch = sizes
    hidden = [nn.Linear(*widths[:2]), activation(), nn.Linear(widths[1], widths[1]), activation()]
    module = nn.Sequential(*hidden, nn.Linear(*widths[1:]))
    tensors = ensemble_parameters(layers_of(module))
    parameters = Parameters(tensors)
    network = Network(layers_of(module), parameters, activation, bf16=False)
    x, pull = random(batch, widths[0]), random(batch, widths[2])
    d_x, *gradients = torch.autograd.grad(module(x), [x, *tensors], pull)

    trace = network.forward(array(x).T)
    network.backward(trace, array(pull.T))
    assert_close(trace[-1].T, module(x))
    assert_close(parameters.gradients, torch.cat([each.flatten() for each in gradients]))
    first = widths[0] // 2
    assert_close(network.input_gradient(trace, array(pull.T), first).T, d_x[:, first:])


def test_reductions(sizes):
    x = random(sizes[0], sizes[1] + 1).round(decimals=1)  # with ties
    assert_close(reductions.row_sums(array(x)), x.sum(1), 1e-4)
    assert_close(reductions.column_means(array(x)), x.mean(0), 1e-4)
    assert_close(reductions.log_softmax(empty(*x.shape), array(50 * x)), (50 * x).log_softmax(0))
    standard = (x - x.mean(1, keepdim=True)) / (x.std(1, keepdim=True) + 0.1)
    assert_close(reductions.standardize(array(x), 0.1), standard)
    least, gradient = reductions.lowest(array(x), 3)
    assert_close(least, x.amin(0), 0)
    assert_close(gradient, torch.autograd.grad(3 * x.min(0).values.sum(), x)[0], 0)
    kept = len(x) - len(x) // 3
    moved = reductions.move_highest_last(array(x), len(x) // 3)
    assert_close(np.sort(moved[:kept], 0), x.sort(0).values[:kept], 0)


def test_the_critics_losses(sizes):
    n_quantiles, n_targets, batch, _ = sizes
    outputs, targets = random(n_quantiles, batch, scale=2), random(n_targets, batch)
    huber = quantile_huber_loss(outputs.T, targets.T, sum_over_quantiles=False)
    squared = nn.functional.mse_loss(outputs, targets[:1].expand_as(outputs))
    for truth, (shares, gradient) in (
        (huber, losses.quantile_huber(array(outputs), array(targets), 1 / batch)),
        (squared, losses.squared_error(array(outputs), array(targets[:1]), 1 / outputs.numel())),
    ):
        assert_close(shares.sum(), truth)
        assert_close(gradient, torch.autograd.grad(truth, outputs)[0])


def test_the_squashed_gaussian(sizes):
    n_actions, batch, *_ = sizes
    head, noise = random(2 * n_actions, batch, scale=0.3), random(n_actions, batch, scale=0.5)
    with torch.no_grad():  # Beyond the limit of the log-std.
        head[-1, 0], noise[-1, 0] = 2.5, 0.1
    mean, log_std = head.T.chunk(2, 1)
    policy = SquashedDiagGaussianDistribution(n_actions).proba_distribution(
        mean, log_std.clamp(-20, 2)
    )
    unsquashed = mean + policy.distribution.scale * noise.T
    actions, log_prob = unsquashed.tanh(), policy.log_prob(unsquashed.tanh(), unsquashed)
    pull = random(batch, n_actions)
    (truth,) = torch.autograd.grad((actions * pull).sum() + 0.3 * log_prob.sum(), head)

    sample = SquashedSample.draw(array(head), array(noise))
    assert_close(sample.actions.T, actions)
    assert_close(sample.log_prob, log_prob, 1e-4)
    assert_close(sample.head_gradient(array(pull.T), np.float32([[0.3]])), truth, 1e-4)


@pytest.mark.parametrize("is_discrete", [False, True])
def test_ppos_heads(sizes, is_discrete):
    *choices, batch = sizes
    head, log_std = random(sum(choices), batch), random(sum(choices), scale=0.3)
    d_log_std = empty(len(head), 1)
    if is_discrete:
        ours = CategoricalHead(choices)
        policy = MultiCategoricalDistribution(choices).proba_distribution(head.T)
    else:
        ours = GaussianHead(array(log_std[:, None]), d_log_std)
        policy = DiagGaussianDistribution(len(head)).proba_distribution(head.T, log_std)
    actions, pull = policy.sample().detach(), random(batch)
    log_prob, entropy = policy.log_prob(actions), policy.entropy().mean()
    ((log_prob * pull).sum() + 0.7 * entropy).backward()

    evaluation = ours.evaluate(array(head), array(actions.T.float()))
    assert_close(evaluation.log_prob, log_prob)
    assert_close(evaluation.entropy, entropy)
    assert_close(evaluation.backward(array(pull[None]), 0.7), head.grad)
    if not is_discrete:
        assert_close(d_log_std, log_std.grad)


@pytest.mark.parametrize(
    ("cls", "settings"),
    [
        (torch.optim.Adam, {}),
        (torch.optim.Adam, {"weight_decay": 0.1, "maximize": True, "betas": (0.5, 0.9)}),
        (torch.optim.AdamW, {"weight_decay": 0.1, "eps": 0.01}),
    ],
)
def test_adam_and_polyak_over_two_shards(sizes, cls, settings):
    theirs = random(*sizes[:2])
    ours, target = theirs.detach().clone().requires_grad_(), torch.zeros_like(theirs)
    optimizer, parameters = cls([theirs], lr=0.01, **settings), Parameters([ours], n_shards=2)
    adam = Adam(cls([ours], **settings), parameters, torch.tensor(0.01, dtype=torch.float64))
    for _ in range(5):
        shards = random(2, theirs.numel())
        parameters.gradients[:], theirs.grad = array(shards), 0.5 * shards.sum(0).view_as(theirs)
        adam.step(np.float32([[0.5]]))
        optimizer.step()
    assert_close(array(ours), theirs, 1e-6)
    Parameters([target]).follow(parameters, 0.25)
    assert_close(array(target), 0.25 * theirs, 1e-6)
