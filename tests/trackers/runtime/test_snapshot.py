"""Snapshots and portraits that are damaged in any way are read or refused, and never crash."""

import struct
import zlib
from contextlib import suppress

import pytest
from hypothesis import given, settings

from keepsight_trackers import SnapshotError, TargetGroup
from keepsight_trackers.evaluation.drawing import backdrop
from keepsight_trackers.runtime import snapshot
from tests.support.mutations import mutations

GROUP = TargetGroup("lrrjst", {"particles": 16})
GROUP.add("a", backdrop(64, 48), (20, 10, 16, 20))
DATA = GROUP.snapshot()
HEADER_END = 20 + int.from_bytes(DATA[16:20], "little")
SEEDED = settings(derandomize=True, max_examples=150, deadline=None)


def sealed(header, arrays=DATA[HEADER_END:]):
    """With a checksum that holds, so that the reader itself is reached."""
    return (
        DATA[:12] + struct.pack("<II", zlib.crc32(header + arrays), len(header)) + header + arrays
    )


@SEEDED
@given(mutations(DATA[20:HEADER_END]))
def test_a_changed_header_is_read_or_refused(header):
    with suppress(SnapshotError):
        assert isinstance(TargetGroup.restore(sealed(header)), TargetGroup)


@pytest.mark.parametrize(
    "header",
    [
        b"[" * 100_000,
        b'["array","<f8",[1e400],"C"]',
        b'["array","|O",[2],"C"]',
        b'["array","(,)f8",[2],"C"]',
        b'["deque",100000000000000000000000,[]]',
        b'["bytes",-5]',
        b'["object","os:system",{}]',
        b'["object","keepsight_trackers.box:Box",{}]',
    ],
    ids=lambda header: header[:24].decode(),
)
def test_a_header_that_makes_no_sense_is_refused(header):
    with pytest.raises(SnapshotError):
        snapshot.load(sealed(header))


@SEEDED
@given(mutations(GROUP.portrait("a")))
def test_a_changed_portrait_is_read_or_refused(portrait):
    with suppress(SnapshotError):
        assert TargetGroup("kcf").add_unseen("a", portrait, (5, 5, 9, 9), (64, 48)).occluded
