"""The matrix products of hidden layers, through the library that is fastest on this hardware.

Shapes: E networks side by side, B rows, I inputs, O outputs.
"""

import torch
from torch import Tensor

from sb3_mujoco.machine import cpu_features, cpu_name

# BLAS kernels vectorize along a result's rows. A result with shorter rows than this is computed
# as its transpose, which is up to four times faster.
_SHORT_ROW = 32


class Matmul:
    """Batched products through torch's default libraries, in `dtype`."""

    def __init__(self, dtype: torch.dtype = torch.float32) -> None:
        self.dtype = dtype

    def affine(self, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """inputs [E, B, I], weight [E, O, I], bias [E, 1, O] -> [E, B, O]."""
        if weight.shape[1] < _SHORT_ROW:
            return torch.baddbmm(bias.mT, weight, inputs.mT).mT
        return torch.baddbmm(bias, inputs, weight.mT)

    def input_gradient(self, gradient: Tensor, weight: Tensor) -> Tensor:
        """gradient [E, B, O], weight [E, O, I] -> [E, B, I]."""
        if weight.shape[1] == 1:  # With one output the product is a plain broadcast.
            return gradient * weight
        if weight.shape[2] < _SHORT_ROW:
            return torch.bmm(weight.mT, gradient.mT).mT
        return torch.bmm(gradient, weight)

    def weight_gradient(self, gradient: Tensor, inputs: Tensor, out: Tensor) -> None:
        """gradient [E, B, O], inputs [E, B, I] -> `out` [E, O, I], which is fp32."""
        if out.shape[2] < _SHORT_ROW:
            out.copy_(torch.bmm(inputs.mT, gradient).mT)
        elif self.dtype == out.dtype:
            torch.bmm(gradient.mT, inputs, out=out)
        else:
            out.copy_(torch.bmm(gradient.mT, inputs))


class OneDnnMatmul(Matmul):
    """fp32 products through oneDNN, one network at a time.

    torch sends fp32 products to MKL, which does not use AVX-512 on AMD processors. oneDNN does.
    """

    # Narrower products are over before oneDNN's larger cost per call has paid off.
    MIN_WIDTH = 128

    def affine(self, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        if self._is_narrow(weight):
            return super().affine(inputs, weight, bias)
        return torch.stack(list(map(_linear, inputs, weight, bias[:, 0])))

    def input_gradient(self, gradient: Tensor, weight: Tensor) -> Tensor:
        if self._is_narrow(weight):
            return super().input_gradient(gradient, weight)
        return torch.stack(list(map(_linear, gradient, weight.mT)))

    def weight_gradient(self, gradient: Tensor, inputs: Tensor, out: Tensor) -> None:
        if self._is_narrow(out):
            super().weight_gradient(gradient, inputs, out)
        else:
            torch.stack(list(map(_linear, gradient.mT, inputs.mT)), out=out)

    def _is_narrow(self, weight: Tensor) -> bool:
        return min(weight.shape[1:]) < self.MIN_WIDTH


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def choose_matmul(precision: str, device: torch.device) -> Matmul:
    """The products for a resolved precision (`fp32` or `bf16`) on `device`."""
    if precision == "bf16":
        return Matmul(torch.bfloat16)
    is_recent_amd = "avx512f" in cpu_features() and cpu_name().startswith("znver")
    if device.type == "cpu" and is_recent_amd and torch.backends.mkldnn.is_available():
        return OneDnnMatmul()
    return Matmul()
