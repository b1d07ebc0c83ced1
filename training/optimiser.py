"""How every network here is trained."""

import torch
from torch import Tensor, nn


class Optimiser:
    """Muon for the matrices and Adam for the rest, with a warm-up and a linear decay to zero."""

    def __init__(self, network: nn.Module, steps: int, rate: float, decay: float) -> None:
        self.network, self.steps = network, steps
        self.filters = [p for p in network.parameters() if p.ndim > 1]
        # Muon takes matrices, so it is given views of the filters.
        self.matrices = [_as_matrix(p.detach()) for p in self.filters]
        others = [p for p in network.parameters() if p.ndim == 1]
        self.parts = [
            torch.optim.Muon(self.matrices, rate, decay, momentum=0.9),
            torch.optim.Adam(others, rate / 5, betas=(0.9, 0.99), fused=True),
        ]

    def step(self, number: int) -> None:
        """Apply and clear the gradients of step `number`."""
        for matrix, parameter in zip(self.matrices, self.filters, strict=True):
            matrix.grad = _as_matrix(parameter.grad)
        share = min((number + 1) / min(100, self.steps / 10), (1 - number / self.steps) / 0.8, 1)
        for part in self.parts:
            part.param_groups[0]["lr"] = share * part.defaults["lr"]
            part.step()
        self.network.zero_grad()

    def state_dict(self) -> list[dict]:
        return [self.network.state_dict(), *(part.state_dict() for part in self.parts)]

    def load_state_dict(self, states: list[dict]) -> None:
        for part, state in zip([self.network, *self.parts], states, strict=True):
            part.load_state_dict(state)


def _as_matrix(weights: Tensor) -> Tensor:
    return weights.movedim(1, -1).view(len(weights), -1)


def best_device() -> torch.device:
    torch.backends.cudnn.benchmark = True  # its guesses are poor for such small pictures
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it; elsewhere it is far slower than float32."""
    fast = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=fast)
