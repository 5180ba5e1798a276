"""Saves and restores any graph of `Stateful` objects, without pickle.

Layout: magic, code version, CRC-32 of the rest, header length, JSON header, array bytes.
"""

import hashlib
import json
import math
import struct
import sys
import zlib
from collections import deque
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from keepsight_trackers.errors import SnapshotError
from keepsight_trackers.parts.network.weights import weights_path

_PACKAGE = __name__.partition(".")[0]
_MAGIC = b"KSNP"
_PREFIX = struct.Struct("<4s8sII")


class Stateful:
    """Marks a class whose attributes a snapshot saves.

    They may be numbers, strings, bytes, None, arrays, enums, named tuples, NumPy random generators,
    other `Stateful` objects, and lists, tuples, deques and dicts of those.
    """


@cache
def code_version() -> bytes:
    """A digest of the tracking code and weights: learned state means nothing to any others."""
    package = Path(__file__).parents[1]
    files = sorted([*package.rglob("*.py"), *package.rglob("*.json")])
    files = [*(path for path in files if path.parent.name != "evaluation"), weights_path()]
    return hashlib.sha256(b"".join(path.read_bytes() for path in files if path.is_file())).digest()[
        :8
    ]


def dump(root: Stateful) -> bytes:
    writer = _Writer()
    header = json.dumps(writer.write(root), separators=(",", ":")).encode()
    checksum = zlib.crc32(header)
    for buffer in writer.buffers:
        checksum = zlib.crc32(buffer, checksum)
    prefix = _PREFIX.pack(_MAGIC, code_version(), checksum, len(header))
    return b"".join([prefix, header, *writer.buffers])


def load(data: bytes) -> Any:
    if len(data) < _PREFIX.size or not data.startswith(_MAGIC):
        raise SnapshotError("the data is not a snapshot")
    _, version, checksum, header_size = _PREFIX.unpack_from(data)
    if version != code_version():
        raise SnapshotError("another version of the trackers wrote the snapshot")
    body = memoryview(data)[_PREFIX.size :]
    if zlib.crc32(body) != checksum:
        raise SnapshotError("the snapshot is damaged")
    try:
        return _Reader(body[header_size:]).read(json.loads(bytes(body[:header_size])))
    except Exception as error:  # JSON, NumPy and the constructors each have errors of their own.
        raise SnapshotError("the snapshot is damaged") from error


class _Writer:
    """Turns values into JSON: plain ones as they are, the rest as `[kind, ...]`."""

    def __init__(self) -> None:
        self.buffers: list[memoryview] = []
        self._written: dict[int, int] = {}

    def write(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if isinstance(value, bytes):
            self.buffers.append(memoryview(value))
            return ["bytes", len(value)]
        if isinstance(value, np.generic):
            return ["scalar", value.dtype.str, value.tobytes().hex()]
        if isinstance(value, Enum):
            return ["enum", _name(type(value)), value.name]
        if isinstance(value, tuple | list):
            kind = type(value)
            items = [self.write(item) for item in value]
            return [kind.__name__, items] if kind in (tuple, list) else ["row", _name(kind), items]
        if isinstance(value, deque):
            return ["deque", value.maxlen, [self.write(item) for item in value]]
        if isinstance(value, dict):
            return ["dict", [[self.write(key), self.write(item)] for key, item in value.items()]]
        return self._write_once(value)

    def _write_once(self, value: Any) -> Any:
        # What two owners share, they must still share after a restore.
        if id(value) in self._written:
            return ["again", self._written[id(value)]]
        self._written[id(value)] = len(self._written)
        if isinstance(value, np.ndarray):
            order = "F" if np.isfortran(value) else "C"
            self.buffers.append(value.ravel("F" if order == "F" else "C").view(np.uint8).data)
            return ["array", value.dtype.str, value.shape, order]
        if isinstance(value, np.random.Generator):
            return ["random", value.bit_generator.state]
        if isinstance(value, Stateful):
            attributes = {name: self.write(item) for name, item in vars(value).items()}
            return ["object", _name(type(value)), attributes]
        raise TypeError(f"a snapshot cannot hold a {type(value).__name__}")


class _Reader:
    def __init__(self, buffers: memoryview) -> None:
        self._buffers = buffers
        self._read: list[Any] = []

    def read(self, node: Any) -> Any:
        if not isinstance(node, list):
            return node
        match node:
            case ["scalar", dtype, digits]:
                return np.frombuffer(bytes.fromhex(digits), dtype)[0]
            case ["bytes", length]:
                return bytes(self._take(length))
            case ["enum", name, member]:
                return _find(name, Enum)[member]
            case ["tuple", items]:
                return tuple(map(self.read, items))
            case ["list", items]:
                return list(map(self.read, items))
            case ["row", name, items]:
                return _find(name, tuple)(*map(self.read, items))
            case ["deque", limit, items]:
                return deque(map(self.read, items), limit)
            case ["dict", pairs]:
                return {self.read(key): self.read(item) for key, item in pairs}
            case ["again", index]:
                return self._read[index]
            case ["array", dtype, shape, order]:
                flat = np.frombuffer(self._take(math.prod(shape) * np.dtype(dtype).itemsize), dtype)
                return self._remember(flat.reshape(shape, order=order).copy(order))
            case ["random", state]:
                generator = np.random.default_rng()
                generator.bit_generator.state = state
                return self._remember(generator)
            case ["object", name, attributes]:
                instance = self._remember(object.__new__(_find(name, Stateful)))
                for key, item in attributes.items():
                    object.__setattr__(instance, key, self.read(item))  # Some classes are frozen.
                return instance
        raise ValueError("unknown node")

    def _take(self, length: int) -> memoryview:
        if not 0 <= length <= len(self._buffers):
            raise ValueError("the data ends too soon")
        taken, self._buffers = self._buffers[:length], self._buffers[length:]
        return taken

    def _remember(self, value: Any) -> Any:
        self._read.append(value)
        return value


def _name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__name__}"


def _find(name: str, base: type) -> Any:
    """A class of this package, and of the expected kind; a snapshot can name no other."""
    module, _, attribute = name.partition(":")
    if module.partition(".")[0] != _PACKAGE:
        raise ValueError(name)
    __import__(module)
    kind = getattr(sys.modules[module], attribute)
    if not issubclass(kind, base):
        raise ValueError(name)
    return kind
