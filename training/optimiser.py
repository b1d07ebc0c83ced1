"""How every network here is trained."""

import math

import torch
from torch import Tensor, nn

_MOMENTUM = 0.9
_QUINTIC = 3.4445, -4.775, 2.0315  # Muon's: five rounds of it bring singular values near 1


class Optimiser:
    """Muon for the matrices and Adam for the rest, with a warm-up and a linear decay to zero.

    PyTorch's own Muon always multiplies in bfloat16, which without hardware for it takes three
    times as long as the rest of a step.
    """

    def __init__(self, network: nn.Module, steps: int, rate: float, decay: float) -> None:
        self.network, self.steps, self.rate, self.decay = network, steps, rate, decay
        self.filters = [p for p in network.parameters() if p.ndim > 1]
        self.momenta = [torch.zeros_like(_as_matrix(p)) for p in self.filters]
        others = [p for p in network.parameters() if p.ndim == 1]
        self.adam = torch.optim.Adam(others, rate / 5, betas=(0.9, 0.99), fused=True)

    @torch.no_grad()
    def step(self, number: int) -> None:
        """Apply and clear the gradients of step `number`."""
        share = min((number + 1) / min(100, self.steps / 10), (1 - number / self.steps) / 0.8, 1)
        rate = share * self.rate
        for parameter, momentum in zip(self.filters, self.momenta, strict=True):
            matrix, gradient = _as_matrix(parameter), _as_matrix(parameter.grad)
            momentum.lerp_(gradient, 1 - _MOMENTUM)
            update = _orthogonalised(gradient.lerp(momentum, _MOMENTUM))  # Nesterov's
            gain = math.sqrt(max(matrix.shape[0] / matrix.shape[1], 1))
            matrix.mul_(1 - rate * self.decay).sub_(update, alpha=rate * gain)
        self.adam.param_groups[0]["lr"] = share * self.adam.defaults["lr"]
        self.adam.step()
        self.network.zero_grad()

    def state_dict(self) -> list:
        return [self.network.state_dict(), self.adam.state_dict(), self.momenta]

    def load_state_dict(self, states: list) -> None:
        network, adam, momenta = states
        self.network.load_state_dict(network)
        self.adam.load_state_dict(adam)
        for own, stored in zip(self.momenta, momenta, strict=True):
            own.copy_(stored)


def _as_matrix(weights: Tensor) -> Tensor:
    return weights.movedim(1, -1).view(len(weights), -1)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with singular values of about 1, by the Newton-Schulz iteration.

    It runs on the small Gram matrix, which needs float32.
    """
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    gram = matrix @ matrix.T
    product = factor = _quintic_factor(gram)
    for _ in range(4):
        gram = factor @ gram @ factor
        factor = _quintic_factor(gram)
        product = factor @ product
    return product @ matrix


def _quintic_factor(gram: Tensor) -> Tensor:
    linear, cubic, quintic = _QUINTIC
    factor = gram.addmm(gram, gram, beta=cubic, alpha=quintic)
    factor.diagonal().add_(linear)
    return factor


def best_device() -> torch.device:
    torch.backends.cudnn.benchmark = True  # its guesses are poor for such small pictures
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it; elsewhere it is far slower than float32."""
    fast = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=fast)
