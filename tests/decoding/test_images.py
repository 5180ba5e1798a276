import struct
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

from keepsight_server.decoding import DecodeError, DecodeReason, ImageDecoder, decode_raw
from tests.decoding.encodings import (
    COLOUR_IMAGES,
    GREY_IMAGES,
    difference,
    grey,
    jpeg,
    nv12,
    saved,
    smooth_picture,
)

PICTURE = smooth_picture(161, 119)
IMAGES = COLOUR_IMAGES | GREY_IMAGES
decoder = ImageDecoder()


def reason_for(call, *arguments):
    with pytest.raises(DecodeError) as caught:
        call(*arguments)
    return caught.value.reason


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", IMAGES)
def test_every_kind_of_image_shows_the_same_picture(kind):
    data = IMAGES[kind](PICTURE)
    expected = grey(PICTURE) if kind in GREY_IMAGES else PICTURE
    assert decoder.measure(data) == (161, 119)
    assert difference(decoder.decode(data), expected) < (6 if "palette" in kind else 4)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("reduction", [1, 2, 4, 8])
def test_a_turned_or_reduced_jpeg_keeps_the_viewers_coordinates(orientation, reduction):
    picture = smooth_picture(320, 239)
    data = jpeg(picture, orientation=orientation)
    frame = decoder.decode(data, reduction)
    assert decoder.measure(data) == (320, 239)
    assert max(frame.planes[0].shape) == 320 // reduction
    assert difference(frame, picture) < 3


def test_a_nearly_lossless_jpeg_is_decoded_exactly():
    noise = np.random.default_rng(0).integers(0, 2, (64, 64, 1), np.uint8).repeat(3, axis=2) * 255
    assert difference(decoder.decode(saved(noise, "JPEG", quality=100)), noise) < 0.1


def test_an_awkward_size_is_reduced_only_as_far_as_it_keeps_its_shape():
    frame = decoder.decode(jpeg(PICTURE), 8)
    assert frame.planes[0].shape == (60, 81, 3)
    assert difference(frame, PICTURE) < 3


@pytest.mark.parametrize("kind", IMAGES)
def test_an_image_cut_in_half_is_refused(kind):
    data = IMAGES[kind](smooth_picture(320, 240))
    assert reason_for(decoder.decode, data[: len(data) // 2]) is DecodeReason.CORRUPT


@pytest.mark.parametrize("kind", ["jpeg", "jpeg padded in its header", "progressive jpeg"])
@pytest.mark.parametrize("ending", [b"\xff\xd9", bytes(20_000)])
def test_a_cut_jpeg_is_refused_whatever_follows_the_cut(kind, ending):
    data = IMAGES[kind](PICTURE)
    assert reason_for(decoder.decode, data[: len(data) // 2] + ending) is DecodeReason.CORRUPT


@pytest.mark.parametrize("call", [decoder.decode, decoder.measure])
def test_bytes_that_are_no_image_name_the_cause(call):
    assert reason_for(call, b"") is DecodeReason.EMPTY
    assert reason_for(call, saved(PICTURE, "GIF")) is DecodeReason.UNSUPPORTED
    for start in (b"\xff\xd8", b"\x89PNG", b"RIFF", b"BM"):
        assert reason_for(call, start + b"random bytes" * 9) is DecodeReason.CORRUPT


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["turned jpeg", "turned png", "turned webp", "bmp"])
def test_damaged_headers_give_a_frame_or_a_decode_error(kind):
    random = np.random.default_rng(0)
    original = np.frombuffer(IMAGES[kind](smooth_picture(24, 16)), np.uint8)
    decoded = 0
    for _ in range(200):
        damaged = original.copy()
        damaged[random.integers(0, min(len(damaged), 250), 2)] = random.integers(0, 256, 2)
        with suppress(DecodeError):
            frame = decoder.decode(damaged.tobytes())
            assert (frame.width, frame.height) == decoder.measure(damaged.tobytes())
            decoded += 1
    assert decoded < 200


def claiming(kind, width, height):
    data = bytearray(saved(PICTURE, kind))
    if kind == "JPEG":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, height, width)
    elif kind == "PNG":
        struct.pack_into(">II", data, 16, width, height)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    elif kind == "WEBP":
        struct.pack_into("<HH", data, 26, width, height)
    else:
        struct.pack_into("<ii", data, 18, width, height)
    return bytes(data)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "BMP"])
def test_the_size_limit_is_checked_on_the_header(kind):
    assert decoder.measure(claiming(kind, 7680, 4320)) == (7680, 4320)
    assert decoder.measure(claiming(kind, 4320, 8192)) == (4320, 8192)
    for size in ((16_000, 16_000), (8193, 10), (8000, 8000)):
        data = claiming(kind, *size)
        assert reason_for(decoder.measure, data) is DecodeReason.TOO_LARGE
        assert reason_for(decoder.decode, data) is DecodeReason.TOO_LARGE
    assert peak_bytes(lambda: reason_for(decoder.decode, data)) < 100_000


def test_sessions_on_one_thread_share_one_buffer():
    data = jpeg(smooth_picture(640, 480))
    decoder.decode(data)
    assert peak_bytes(lambda: [ImageDecoder().decode(data) for _ in range(10)]) < 640 * 480


def test_another_thread_leaves_a_frame_alone():
    frame = decoder.decode(jpeg(PICTURE))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(decoder.decode, jpeg(255 - PICTURE)).result()
    assert difference(frame, PICTURE) < 4


def test_raw_formats_show_the_same_picture():
    assert difference(decode_raw(PICTURE.tobytes(), "bgr", 161, 119), PICTURE) == 0
    assert difference(decode_raw(PICTURE[..., ::-1].tobytes(), "rgb", 161, 119), PICTURE) == 0
    assert difference(decode_raw(grey(PICTURE).tobytes(), "grey", 161, 119), grey(PICTURE)) == 0
    even = smooth_picture(160, 120)
    assert difference(decode_raw(nv12(even), "nv12", 160, 120), even) < 3


def test_nv12_of_odd_size_rounds_its_chroma_up():
    frame = decode_raw(bytes([235] * 35 + [128] * 24), "nv12", 7, 5)
    assert difference(frame, np.full((5, 7, 3), 255)) < 1


def test_bad_raw_frames_name_the_cause():
    assert reason_for(decode_raw, b"", "bgr", 2, 2) is DecodeReason.EMPTY
    assert reason_for(decode_raw, bytes(12), "yuyv", 2, 2) is DecodeReason.UNSUPPORTED
    assert reason_for(decode_raw, bytes(12), "bgr", 0, 2) is DecodeReason.CORRUPT
    assert reason_for(decode_raw, bytes(12), "bgr", 2**31, 2**31) is DecodeReason.TOO_LARGE
    with pytest.raises(DecodeError, match="has 12 bytes, not 11"):
        decode_raw(bytes(11), "bgr", 2, 2)
