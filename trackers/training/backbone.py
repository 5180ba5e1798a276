"""MobileNetV3-Small as far as stride 16, started from timm's ImageNet weights."""

from collections.abc import Callable, Mapping

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from keepsight_trackers.parts.network.layout import GREY

PRETRAINED = "timm/mobilenetv3_small_100.lamb_in1k"
CHANNELS = 16, 24, 48
"""At strides 4, 8 and 16."""

_IMAGENET_MEAN = 123.675, 116.28, 103.53
_IMAGENET_DEVIATION = 57.6
_NORM_EPSILON = 1e-5

Weights = Mapping[str, Tensor]
Activation = Callable[[Tensor], Tensor]


class FoldedConv(nn.Module):
    """A convolution with its batch norm frozen into it, which makes training much cheaper.

    The norm's gain is kept apart from the weights, so that one learning rate suits all channels.
    """

    gain: Tensor

    def __init__(self, weights: Weights, conv: str, norm: str, stride: int = 1) -> None:
        super().__init__()
        deviation = (weights[f"{norm}.running_var"] + _NORM_EPSILON).sqrt()
        gain = weights[f"{norm}.weight"] / deviation
        weight = weights[f"{conv}.weight"].clone()
        self.groups = len(weight) if weight.shape[1] == 1 else 1
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"])
        self.register_buffer("gain", gain.view(-1, 1, 1, 1))
        self.stride, self.padding = stride, weight.shape[2] // 2

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight * self.gain
        if self.groups == 1:
            return functional.conv2d(x, weight, self.bias, self.stride, self.padding)
        # On a CPU, the gradients of depthwise filters take ten times as long in bfloat16.
        with torch.autocast(x.device.type, enabled=False):
            filtered = functional.conv2d(
                x.float(), weight, self.bias, self.stride, self.padding, groups=self.groups
            )
        return filtered.to(x.dtype)


class SqueezeExcite(nn.Module):
    def __init__(self, weights: Weights, block: str) -> None:
        super().__init__()
        self.reduce = _pointwise(weights, f"{block}.se.conv_reduce")
        self.expand = _pointwise(weights, f"{block}.se.conv_expand")

    def forward(self, x: Tensor) -> Tensor:
        summary = self.reduce(functional.adaptive_avg_pool2d(x, 1)).relu()
        return x * functional.hardsigmoid(self.expand(summary))


class InvertedResidual(nn.Module):
    def __init__(self, weights: Weights, block: str, stride: int, activation: Activation) -> None:
        super().__init__()
        self.expand = FoldedConv(weights, f"{block}.conv_pw", f"{block}.bn1")
        self.depthwise = FoldedConv(weights, f"{block}.conv_dw", f"{block}.bn2", stride)
        gated = f"{block}.se.conv_reduce.weight" in weights
        self.gate = SqueezeExcite(weights, block) if gated else nn.Identity()
        self.project = FoldedConv(weights, f"{block}.conv_pwl", f"{block}.bn3")
        self.activation = activation
        self.residual = stride == 1 and self.expand.weight.shape[1] == len(self.project.weight)

    def forward(self, x: Tensor) -> Tensor:
        wide = self.activation(self.depthwise(self.activation(self.expand(x))))
        narrow: Tensor = self.project(self.gate(wide))
        return x + narrow if self.residual else narrow


class Backbone(nn.Module):
    """Takes BGR pixels less `GREY`, and gives features at strides 4, 8 and 16."""

    def __init__(self) -> None:
        super().__init__()
        weights = load_file(hf_hub_download(PRETRAINED, "model.safetensors"))
        relu, swish = functional.relu, functional.hardswish
        self.fine = nn.Sequential(
            _stem(weights),
            nn.Hardswish(),
            FoldedConv(weights, "blocks.0.0.conv_dw", "blocks.0.0.bn1", 2),
            nn.ReLU(),
            SqueezeExcite(weights, "blocks.0.0"),
            FoldedConv(weights, "blocks.0.0.conv_pw", "blocks.0.0.bn2"),
        )
        self.middle = nn.Sequential(
            InvertedResidual(weights, "blocks.1.0", 2, relu),
            InvertedResidual(weights, "blocks.1.1", 1, relu),
        )
        self.coarse = nn.Sequential(
            InvertedResidual(weights, "blocks.2.0", 2, swish),
            *(
                InvertedResidual(weights, f"blocks.{block}", 1, swish)
                for block in ("2.1", "2.2", "3.0", "3.1")
            ),
        )

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fine = self.fine(pixels)
        middle = self.middle(fine)
        return fine, middle, self.coarse(middle)


def _stem(weights: Weights) -> FoldedConv:
    """The first layer, with ImageNet's scaling and channel order folded into it."""
    stem = FoldedConv(weights, "conv_stem", "bn1", 2)
    offset = (GREY - torch.tensor(_IMAGENET_MEAN)).view(1, 3, 1, 1)
    stem.gain /= _IMAGENET_DEVIATION
    stem.bias.data += (stem.weight.data * stem.gain * offset).sum((1, 2, 3))
    stem.weight.data = stem.weight.data.flip(1)
    return stem


def _pointwise(weights: Weights, name: str) -> nn.Conv2d:
    weight = weights[f"{name}.weight"]
    conv = nn.Conv2d(weight.shape[1], weight.shape[0], 1)
    conv.load_state_dict({"weight": weight, "bias": weights[f"{name}.bias"]})
    return conv
