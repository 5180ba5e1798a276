"""Loads the network's weights, and runs it on one thread."""

import os
from functools import cache
from pathlib import Path

from keepsight_trackers.errors import TrackerError
from keepsight_trackers.parts.arrays import Floats
from keepsight_trackers.parts.network.weights import weights_path

# ONNX Runtime reports to its makers over the network unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

_INPUTS = ["pixels", "foreground", "templates"]
_OUTPUTS = ["maps", "keys", "identity"]


class Network:
    """Any number of threads may run it at once."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.add_free_dimension_override_by_name("batch", 1)
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors have no base class of their own.
            raise TrackerError(f"cannot load the network {path}: {error}") from error
        if [each.name for each in self._session.get_inputs()] != _INPUTS:
            raise TrackerError(f"{path} is not a network that Keepsight's training wrote")

    def run(self, pixels: Floats, foreground: Floats, templates: Floats) -> list[Floats]:
        """Maps, keys and identity channels. Every array has a leading axis of length 1."""
        inputs = dict(zip(_INPUTS, (pixels, foreground, templates), strict=True))
        outputs: list[Floats] = self._session.run(_OUTPUTS, inputs)
        return outputs


@cache
def network() -> Network:
    return Network(weights_path())
