"""What the network is asked to get right."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from keepsight_trackers.parts.network.layout import (
    CELLS,
    CENTRE,
    GREY,
    LEFT,
    OVERLAP,
    RIGHT,
    SAME,
    VISIBLE,
)
from training.batches import VIEWS, Batch
from training.model import Network, embeddings, under_boxes

WEIGHTS = {"box": 2.0, "cells": 1.5, "centre": 0.4, "same": 1.0, "quality": 1.0, "identity": 0.4}

_CENTRE_SPREAD = 0.16
_IDENTITY_SHARPNESS = 12.0
_BACKGROUND_SHARE = 0.15
_STEPS = (torch.arange(CELLS) + 0.5) / CELLS
_CELL_CENTRES = torch.stack(torch.meshgrid(_STEPS, _STEPS, indexing="xy")).flatten(1)


class Objective(nn.Module):
    """Gives a batch's losses, in the order of `WEIGHTS`."""

    def __init__(self, network: Network, bfloat16: bool) -> None:
        super().__init__()
        self.network, self._bfloat16 = network, bfloat16

    def forward(self, batch: Batch) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=self._bfloat16):
            maps, identity = _answers(self.network, batch)
        losses = _losses(maps, identity, batch)
        return torch.stack([losses[name] for name in WEIGHTS])


def _answers(network: Network, batch: Batch) -> tuple[Tensor, Tensor]:
    """The maps for each question, and the identity channels of each view."""
    features, keys, identity = network.encoder(batch.pictures.permute(0, 3, 1, 2).float() - GREY)
    first, recent = under_boxes(keys, batch.template_boxes).flatten(1, 2)[batch.templates].unbind(1)
    templates = torch.stack([first, first.lerp(recent, batch.freshness[:, None, None])], 1)
    searched = (_selected(maps, batch.searched) for maps in (features, keys, batch.foreground))
    return network.head(*searched, templates), identity


def _losses(maps: Tensor, identity: Tensor, batch: Batch) -> dict[str, Tensor]:
    maps = maps.flatten(2)
    cell_boxes = torch.cat(
        [_CELL_CENTRES - maps[:, LEFT:RIGHT], _CELL_CENTRES + maps[:, RIGHT:SAME]], 1
    )
    chosen = maps[:, CENTRE].softmax(1)
    box, truth = (cell_boxes * chosen[:, None]).sum(2, keepdim=True), batch.boxes[..., None]
    wanted, cell_overlap = _centre_shares(truth), _iou(cell_boxes, truth)
    locatable = _ramp(batch.visibility, 0.15, 0.5)
    locatable = locatable / locatable.sum().clamp(min=1)

    # The scores are read wherever the tracker looks, so every cell counts a little.
    read = (chosen.detach() + wanted) / 2
    is_target = _ramp(_iou(cell_boxes.detach(), batch.target_boxes[..., None]), 0.25, 0.5)
    is_target = is_target * _ramp(batch.target_visibility, 0.15, 0.4)[:, None]
    same = _cross_entropy(maps[:, SAME], is_target) * (read + _BACKGROUND_SHARE / CELLS**2)
    overlap = cell_overlap.detach() * _ramp(batch.visibility, 0, 0.25)[:, None]
    quality = _cross_entropy(maps[:, OVERLAP], overlap) * read
    quality = quality + _cross_entropy(maps[:, VISIBLE], batch.visibility[:, None]) * read

    box_error = 1 - _iou(box, truth) + (box - truth).abs().sum(1)
    cell_error = (1 - cell_overlap + (cell_boxes - truth).abs().sum(1)) * wanted
    centre = wanted * ((wanted + 1e-9).log() - maps[:, CENTRE].log_softmax(1))
    return {
        "box": box_error.sum(1) @ locatable,
        "cells": cell_error.sum(1) @ locatable,
        "centre": centre.sum(1) @ locatable,
        "same": same.sum(1).mean(),
        "quality": quality.sum(1).mean(),
        "identity": _contrast(embeddings(identity, batch.subject_boxes), batch.subject_visibility),
    }


def _contrast(vectors: Tensor, visibility: Tensor) -> Tensor:
    """Each view should be nearer to its subject's first view than to any other subject's."""
    subjects = torch.arange(len(vectors)) // VIEWS
    logits = _IDENTITY_SHARPNESS * vectors @ vectors.T
    own = logits.gather(1, VIEWS * subjects[:, None])
    others = logits.masked_fill(subjects[:, None] == subjects, -1e4)
    error = torch.cat([own, others], 1).logsumexp(1) - own[:, 0]
    weights = _ramp(visibility, 0.4, 0.7) * (torch.arange(len(vectors)) % VIEWS > 0)
    return error @ weights / weights.sum().clamp(min=1)


def _centre_shares(corners: Tensor) -> Tensor:
    centre = (corners[:, :2] + corners[:, 2:]) / 2
    size = (corners[:, 2:] - corners[:, :2]).clamp(min=0.2)
    distance = ((_CELL_CENTRES - centre) / (_CENTRE_SPREAD * size)).square().sum(1)
    return (-distance / 2).softmax(1)


def _iou(a: Tensor, b: Tensor) -> Tensor:
    sides = torch.minimum(a[:, 2:], b[:, 2:]) - torch.maximum(a[:, :2], b[:, :2])
    shared = _area(sides)
    return shared / (_area(a[:, 2:] - a[:, :2]) + _area(b[:, 2:] - b[:, :2]) - shared + 1e-6)


def _area(sides: Tensor) -> Tensor:
    return sides[:, 0].clamp(min=0) * sides[:, 1].clamp(min=0)


def _ramp(values: Tensor, low: float, high: float) -> Tensor:
    return ((values - low) / (high - low)).clamp(0, 1)


def _cross_entropy(logits: Tensor, chances: Tensor) -> Tensor:
    return functional.softplus(logits) - logits * chances


def _selected(maps: Tensor, views: Tensor) -> Tensor:
    """Plain indexing would lose the channels-last layout that makes a CPU fast."""
    return maps.permute(0, 2, 3, 1).index_select(0, views).permute(0, 3, 1, 2)
