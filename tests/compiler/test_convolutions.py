"""Compiled convolutions, and their gradients, against autograd."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import sb3_mujoco as sm
from tests.compiler.compiling import compiled, torch_calls


def random_case(seed, is_large):
    """A function, and its input, weights and bias."""
    rng, rank, is_transposed = np.random.default_rng(seed), 1 + (seed % 5 > 0), seed % 3 == 2
    size = rng.choice([8, 13, 16, 30, 64, 70])
    n_in, n_out = rng.choice([1, 2, 3, 9, 16, 17], 2)
    kernel, stride, dilation, padding = (
        rng.integers(low, high, rank).tolist() for low, high in ((1, 5), (1, 4), (1, 3), (0, 3))
    )
    sides = [int((k - 1) * d + rng.integers(5, 10)) for k, d in zip(kernel, dilation, strict=True)]
    if is_large:  # Large maps are summed in another way.
        size, sides = 64, [side + (44 if rank == 2 else 1700) for side in sides]
    options = {"stride": stride, "padding": padding, "dilation": dilation}
    if is_transposed:
        options["output_padding"] = [int(rng.integers(each)) for each in stride]
    function = getattr(functional, f"conv{'_transpose' * is_transposed}{rank}d")
    channels = (n_in, n_out) if is_transposed else (n_out, n_in)
    shapes = (size, n_in, *sides), (*channels, *kernel), (n_out,)
    tensors = [torch.tensor(rng.normal(size=x), dtype=torch.float32) for x in shapes]
    if rank == 2 and seed % 2:
        tensors[0] = tensors[0].contiguous(memory_format=torch.channels_last)
    return lambda *inputs: function(*inputs, **options), tensors


def with_gradients(function):
    def both(*inputs):
        result = function(*inputs)
        return result.detach(), *torch.autograd.grad(result.square().sum(), inputs)

    return both


@pytest.mark.parametrize(
    ("seed", "is_large"), [*((x, False) for x in range(30)), *((x, True) for x in (3, 10, 17, 24))]
)
def test_random_shapes_strides_and_paddings_agree_with_autograd(seed, is_large):
    function, inputs = random_case(seed, is_large)
    is_rounded = seed % 4 == 3
    ours, program = compiled(
        with_gradients(function), *(x.requires_grad_() for x in inputs), bf16=is_rounded
    )
    assert torch_calls(program) == []
    is_long_sum = ours[0][:, 0].numel() > 10**6  # as one bias's gradient is, in fp32
    exacts = with_gradients(function)(*(x.double() for x in inputs))
    for own, exact in zip(ours, exacts, strict=True):
        tolerance = 2e-2 if is_rounded else 5e-4 if is_long_sum and own.ndim == 1 else 2e-5
        assert (own - exact).abs().max() < tolerance * exact.abs().max()


@pytest.mark.parametrize("bf16", [False, True])
def test_an_encoder_from_shifted_bytes_calls_torch_only_to_draw(bf16):
    torch.manual_seed(0)
    layers = torch.nn.Conv2d(9, 8, 4, 2), torch.nn.ELU(), torch.nn.Conv2d(8, 6, 3, 2, 1)
    encoder = torch.nn.Sequential(*layers, torch.nn.Flatten(), torch.nn.Linear(6 * 5 * 4, 3))
    images = torch.randint(256, (64, 9, 20, 18), dtype=torch.uint8)

    def gradients(images):
        loss = encoder(sm.random_shift(images, 2) / 255 - 0.5).square().sum()
        return torch.autograd.grad(loss, list(encoder.parameters()))

    state = torch.get_rng_state()
    ours, program = compiled(gradients, images, bf16=bf16)
    torch.set_rng_state(state)
    assert torch_calls(program) == ["randint"]
    for own, theirs in zip(ours, gradients(images), strict=True):
        assert (own - theirs).norm() < (2e-2 if bf16 else 1e-5) * theirs.norm()


@pytest.mark.parametrize(
    ("shape", "groups"), [((1, 4, 6, 6), 1), ((16, 4, 6, 6), 2), ((64, 4, 200, 200), 1)]
)
def test_a_single_image_groups_and_large_maps_are_left_to_torch(shape, groups):
    inputs = torch.randn(shape), torch.randn(4, 4 // groups, 3, 3)
    ours, program = compiled(lambda x, w: functional.conv2d(x, w, groups=groups) * 2, *inputs)
    assert torch_calls(program) == ["convolution"]
    torch.testing.assert_close(ours, 2 * functional.conv2d(*inputs, groups=groups))
