"""Which file the network's weights are read from."""

import os
from pathlib import Path

VARIABLE = "KEEPSIGHT_NETWORK"
SHIPPED = Path(__file__).with_name("network.onnx")


def weights_path() -> Path:
    return Path(os.environ.get(VARIABLE) or SHIPPED)
