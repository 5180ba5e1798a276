"""The orientation tag of EXIF metadata."""

import struct
from contextlib import suppress

UPRIGHT = 1
PREFIX = b"Exif\0\0"
_BYTE_ORDERS = {b"II": "<", b"MM": ">"}
_ORIENTATION_TAG = 0x0112
_ENTRY_BYTES = 12
_LONG = 4
_MAX_ENTRIES = 256  # cameras write a few dozen, sorted by tag


def read_orientation(exif: bytes) -> int:
    """The code from 1 to 8. Unreadable metadata means upright, as it does to viewers.

    Pillow would load the value of every tag, which a small file can make gigabytes.
    """
    tiff = exif.removeprefix(PREFIX)
    with suppress(KeyError, struct.error):
        order = _BYTE_ORDERS[tiff[:2]]
        (directory,) = struct.unpack_from(f"{order}I", tiff, 4)
        (entries,) = struct.unpack_from(f"{order}H", tiff, directory)
        for index in range(min(entries, _MAX_ENTRIES)):
            entry = directory + 2 + index * _ENTRY_BYTES
            tag, value_type = struct.unpack_from(f"{order}HH", tiff, entry)
            if tag == _ORIENTATION_TAG:
                layout = order + ("I" if value_type == _LONG else "H")
                code: int = struct.unpack_from(layout, tiff, entry + 8)[0]
                return code if 1 <= code <= 8 else UPRIGHT
    return UPRIGHT
