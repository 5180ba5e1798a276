"""The network: an encoder for each crop, and a head that compares it with two templates."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from keepsight_trackers.parts.network.layout import (
    CELLS,
    IDENTITY_CHANNELS,
    IDENTITY_STRIPES,
    KEY_CHANNELS,
    LEFT,
    MAP_CHANNELS,
    SAME,
    TEMPLATE_CELLS,
    TEMPLATE_SPAN,
)
from training.backbone import CHANNELS, Backbone

_FEATURES = 64
_HEAD_FINE, _HEAD_COARSE = 48, 64
_TEMPLATES = 2
_ATTENTION_SHARPNESS = 12.0
_USUAL_COVERAGE, _COVERAGE_GAIN = 0.75, 3.0
# The edges start out as those of a box of the usual size, and move in small steps.
_USUAL_EDGE, _EDGE_SCALE = 0.2, 0.12


class Encoder(nn.Module):
    """Gives each cell features for the head, a unit key to match by, and identity channels."""

    def __init__(self) -> None:
        super().__init__()
        fine, middle, coarse = CHANNELS
        self.backbone = Backbone()
        self.from_fine = _normed(fine, _FEATURES, 2, stride=2)
        self.from_middle = _normed(middle, _FEATURES, 1)
        self.from_coarse = _normed(coarse, _FEATURES, 1)
        self.mix = _layer(_FEATURES, _FEATURES, 1)
        self.keys = _normed(_FEATURES, KEY_CHANNELS, 1)
        self.identity = nn.Sequential(
            _layer(_FEATURES, _FEATURES, 1), _normed(_FEATURES, IDENTITY_CHANNELS, 1)
        )

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fine, middle, coarse = self.backbone(pixels)
        merged = self.from_fine(fine) + self.from_middle(middle)
        merged = (merged + _doubled(self.from_coarse(coarse))).relu()
        features = self.mix(merged)
        keys = self.keys(features)
        keys = keys * (keys * keys).sum(1, keepdim=True).add(1e-6).rsqrt()
        return features, keys, self.identity(merged)


class Head(nn.Module):
    """Matches every cell with every cell of the templates, and reads the maps from that."""

    edge_scale: Tensor
    edge_offset: Tensor

    def __init__(self) -> None:
        super().__init__()
        matches = _TEMPLATES * TEMPLATE_CELLS**2
        self.from_features = _normed(_FEATURES, _HEAD_FINE, 1)
        self.from_similarity = _normed(matches, _HEAD_FINE, 1)
        self.from_attention = _normed(matches, _HEAD_FINE, 1)
        self.from_foreground = nn.Conv2d(1, _HEAD_FINE, 2, 2, bias=False)
        self.position = nn.Parameter(torch.zeros(1, _HEAD_FINE, CELLS, CELLS))
        self.down = _layer(_HEAD_FINE, _HEAD_COARSE, 3, stride=2)
        self.context = nn.ModuleList(_layer(_HEAD_COARSE, _HEAD_COARSE, 3) for _ in range(2))
        self.up = _normed(_HEAD_COARSE, _HEAD_FINE, 1)
        self.refine = _layer(_HEAD_FINE, _HEAD_FINE, 3)
        self.maps = nn.Conv2d(_HEAD_FINE, MAP_CHANNELS, 3, padding=1)
        self.maps.weight.data *= 0.1
        self.from_coverage = nn.Conv2d(matches, _HEAD_COARSE, 1, bias=False)
        is_edge = torch.zeros(1, MAP_CHANNELS, 1, 1)
        is_edge[:, LEFT:SAME] = 1
        self.register_buffer("edge_scale", 1 + is_edge * (_EDGE_SCALE - 1))
        self.register_buffer("edge_offset", is_edge * _USUAL_EDGE)

    def forward(
        self, features: Tensor, keys: Tensor, foreground: Tensor, templates: Tensor
    ) -> Tensor:
        """`templates` is (batch, first and recent, cells, key channels)."""
        similarity = templates.flatten(1, 2) @ keys.flatten(2)
        by_template = similarity.reshape(-1, TEMPLATE_CELLS**2, CELLS**2)
        attention = (_ATTENTION_SHARPNESS * by_template).softmax(1)
        fine = self.from_features(features) + self.from_similarity(_as_maps(similarity))
        fine = fine + self.from_attention(_as_maps(attention))
        fine = (fine + self.from_foreground(foreground) + self.position).relu()
        # The template's cells that match nowhere tell which part of the object is covered.
        coverage = _COVERAGE_GAIN * (similarity.amax(2) - _USUAL_COVERAGE)
        coarse = self.down(fine) + self.from_coverage(coverage[..., None, None])
        for layer in self.context:
            coarse = coarse + layer(coarse)
        fine = (fine + _doubled(self.up(coarse))).relu()
        maps: Tensor = self.maps(fine + self.refine(fine))
        return maps.float() * self.edge_scale + self.edge_offset


class Network(nn.Module):
    """The graph that is exported."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.head = Encoder(), Head()

    def forward(
        self, pixels: Tensor, foreground: Tensor, templates: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        features, keys, identity = self.encoder(pixels)
        return self.head(features, keys, foreground, templates), keys, identity


def under_boxes(maps: Tensor, corners: Tensor) -> Tensor:
    """Each map, sampled on the template grid of its box: (batch, rows, columns, channels)."""
    steps = ((torch.arange(TEMPLATE_CELLS) + 0.5) / TEMPLATE_CELLS - 0.5) * TEMPLATE_SPAN
    offsets = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)
    centre = (corners[:, :2] + corners[:, 2:])[:, None, None] / 2
    size = (corners[:, 2:] - corners[:, :2])[:, None, None]
    grid = 2 * (centre + offsets * size) - 1
    sampled = functional.grid_sample(maps.float(), grid, "bilinear", "border", align_corners=False)
    return sampled.permute(0, 2, 3, 1)


def embeddings(identity: Tensor, corners: Tensor) -> Tensor:
    """A unit vector for the object in each box."""
    inside = under_boxes(identity, corners)[:, 1:-1, 1:-1]
    stripes = inside.reshape(len(inside), IDENTITY_STRIPES, -1, IDENTITY_CHANNELS).mean(2)
    return functional.normalize(stripes.flatten(1), dim=1)


def _normed(inputs: int, outputs: int, side: int, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, side, stride, (side - 1) // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs, momentum=0.03))


def _layer(inputs: int, outputs: int, side: int, stride: int = 1) -> nn.Sequential:
    return _normed(inputs, outputs, side, stride).append(nn.ReLU())


def _doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0, mode="nearest")


def _as_maps(matches: Tensor) -> Tensor:
    maps = matches.reshape(-1, _TEMPLATES * TEMPLATE_CELLS**2, CELLS, CELLS)
    return maps.contiguous(memory_format=torch.channels_last)
