"""Loads an exported network back into PyTorch, so that training can go on from its weights."""

from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from training.backbone import FoldedConv
from training.batches import Batch
from training.losses import Objective
from training.model import Network

_FILTER_RMS = 0.25
"""Where weight decay holds the filters before a batch norm. It sets how fast they learn."""


def load_exported(network: Network, path: Path, batch: Batch) -> None:
    """The export has folded each batch norm away, so its statistics are measured on `batch`."""
    graph = onnx.load(path).graph
    stored = {
        each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in graph.initializer
    }
    # A file lists its convolutions in the order in which they run.
    filters = (node.input[1:] for node in graph.node if node.op_type == "Conv")
    norms = {
        module[0]: module[1]
        for module in network.modules()
        if isinstance(module, nn.Sequential) and isinstance(module[1], nn.BatchNorm2d)
    }

    def load(conv: nn.Conv2d | FoldedConv, inputs: tuple[Tensor]) -> None:
        weight, *bias = (stored[name] for name in next(filters))
        conv.weight.copy_(weight / conv.gain if isinstance(conv, FoldedConv) else weight)
        if isinstance(conv, nn.Conv2d) and conv in norms:
            _unfold(conv, norms[conv], bias[0], inputs[0])
        elif conv.bias is not None:
            conv.bias.copy_(bias[0])

    convs = (module for module in network.modules() if isinstance(module, nn.Conv2d | FoldedConv))
    hooks = [conv.register_forward_pre_hook(load) for conv in convs]
    with torch.no_grad():
        network.head.position.copy_(stored["head.position"])
        Objective(network.eval(), bfloat16=False)(batch)
    network.train()
    for hook in hooks:
        hook.remove()


def _unfold(conv: nn.Conv2d, norm: nn.BatchNorm2d, bias: Tensor, inputs: Tensor) -> None:
    """Sets the norm so that the pair gives what the folded convolution gave."""
    scale = (conv.weight.square().mean((1, 2, 3)).sqrt() / _FILTER_RMS).clamp(min=1e-12)
    conv.weight.div_(scale.view(-1, 1, 1, 1))
    variance, mean = torch.var_mean(conv.forward(inputs), (0, 2, 3))
    weight = scale * (variance + norm.eps).sqrt()
    state = {"running_mean": mean, "running_var": variance, "weight": weight}
    norm.load_state_dict({**state, "bias": bias + scale * mean}, strict=False)
