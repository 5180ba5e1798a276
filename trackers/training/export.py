"""Writes a trained network as the ONNX file that the trackers load."""

import warnings
from pathlib import Path

import torch

from keepsight_trackers.parts.network.layout import (
    CROP,
    FOREGROUND_CELLS,
    KEY_CHANNELS,
    TEMPLATE_CELLS,
)

_INPUTS = {
    "pixels": (3, CROP, CROP),
    "foreground": (1, FOREGROUND_CELLS, FOREGROUND_CELLS),
    "templates": (2, TEMPLATE_CELLS**2, KEY_CHANNELS),
}
_OUTPUTS = "maps", "keys", "identity"


def export(network: torch.nn.Module, path: Path) -> None:
    example = tuple(torch.zeros(1, *shape) for shape in _INPUTS.values())
    unfinished = path.with_suffix(".part")
    # The tracing exporter is deprecated, but it needs no more packages and writes no file paths.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            example,
            unfinished,
            input_names=list(_INPUTS),
            output_names=list(_OUTPUTS),
            dynamic_axes={name: {0: "batch"} for name in (*_INPUTS, *_OUTPUTS)},
            opset_version=17,
            dynamo=False,
        )
    unfinished.replace(path)
