"""Muon for the new convolutions and AdamW for the rest, on a schedule that can be lengthened."""

from typing import Any

import torch
from torch import nn

from training.model import Network

_NEW_RATE, _BACKBONE_RATE = 4e-3, 5e-4
_WEIGHT_DECAY = 0.03
_LONGEST_GRADIENT = 5.0
_WARM_UP_STEPS, _BACKBONE_WARM_UP_STEPS = 100, 2000
_COOLING_SHARE = 0.45


class Optimiser:
    """The rate is constant until the cooling at the end, so a run can be resumed for longer."""

    def __init__(self, network: Network, pace: float) -> None:
        self._pace = pace
        self._parameters = list(network.parameters())
        backbone = list(network.encoder.backbone.parameters())
        self._filters = [
            module.weight
            for name, module in network.named_modules()
            if isinstance(module, nn.Conv2d) and "backbone" not in name and module.in_channels > 1
        ]
        taken = {*backbone, *self._filters}
        rest = [parameter for parameter in self._parameters if parameter not in taken]
        # Muon takes matrices, so it is given flat views that share the filters' memory.
        self._matrices = [_flat(weight.detach()) for weight in self._filters]
        self._muon = torch.optim.Muon(
            self._matrices, weight_decay=_WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"
        )
        groups = [{"params": rest}, {"params": backbone}]
        self._adam = torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0, fused=True)

    def step(self, step: int, steps: int) -> None:
        nn.utils.clip_grad_norm_(self._parameters, _LONGEST_GRADIENT, foreach=True)
        pace = self._pace * min((1 - step / steps) / _COOLING_SHARE, 1)
        new_rate = _NEW_RATE * pace * min((step + 1) / _WARM_UP_STEPS, 1)
        backbone_rate = _BACKBONE_RATE * pace * min(step / _BACKBONE_WARM_UP_STEPS, 1)
        self._muon.param_groups[0]["lr"] = self._adam.param_groups[0]["lr"] = new_rate
        self._adam.param_groups[1]["lr"] = backbone_rate
        for matrix, weight in zip(self._matrices, self._filters, strict=True):
            assert weight.grad is not None
            matrix.grad = _flat(weight.grad)
        self._muon.step()
        self._adam.step()
        for parameter in self._parameters:
            parameter.grad = None

    def state_dict(self) -> dict[str, Any]:
        return {"muon": self._muon.state_dict(), "adam": self._adam.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._muon.load_state_dict(state["muon"])
        self._adam.load_state_dict(state["adam"])


def _flat(weight: torch.Tensor) -> torch.Tensor:
    """A view of channels-last filters, a row for each."""
    return weight.permute(0, 2, 3, 1).view(len(weight), -1)
