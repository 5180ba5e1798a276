import struct
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
import pytest

from keepsight_server.media.decoding import DecodeError, DecodeReason, ImageDecoder, decode_raw
from tests.support.encodings import (
    COLOUR_IMAGES,
    GREY_IMAGES,
    difference,
    grey,
    jpeg,
    jpeg_segment,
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


@pytest.mark.parametrize("options", [{}, {"restart_marker_rows": 1}, {"progressive": True}])
@pytest.mark.parametrize("ending", [bytes(64) + b"\xff\xd9", bytes(64), b"\x55" * 64])
def test_a_padded_jpeg_may_end_in_the_grey_of_missing_data(options, ending):
    picture = smooth_picture(160, 128)
    picture[96:] = 128
    assert difference(decoder.decode(jpeg(picture, **options)[:-2] + ending), picture) < 3


def test_a_sloppy_jpeg_that_is_cut_at_a_restart_marker_is_refused():
    data = jpeg(PICTURE, restart_marker_rows=1).replace(b"\xff\xd0", bytes(20) + b"\xff\xd0")
    assert difference(decoder.decode(data), PICTURE) < 4
    cut = data[: data.index(b"\xff\xd3")] + b"\xff\xd9"
    assert reason_for(decoder.decode, cut) is DecodeReason.CORRUPT


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_exif_is_found_behind_other_metadata(mode):
    turned = jpeg(PICTURE, orientation=6, mode=mode)
    data = turned[:2] + 2 * jpeg_segment(0xE2, b"\xff\xda\xff\xd9" * 9000) + turned[2:]
    assert decoder.measure(data) == (161, 119)
    assert difference(decoder.decode(data), PICTURE) < 4


def png_chunk(kind, content):
    return len(content).to_bytes(4) + kind + content + zlib.crc32(kind + content).to_bytes(4)


def png_with(chunks):
    data = saved(PICTURE, "PNG")
    return data[:33] + chunks + data[33:]


@pytest.mark.parametrize("call", [decoder.decode, decoder.measure])
def test_a_small_image_that_asks_for_much_work_is_refused_by_name(call):
    progressive, plain = jpeg(PICTURE, progressive=True), jpeg(PICTURE)
    last_scan = progressive[progressive.rindex(b"\xff\xda") : -2]
    for data, cause in (
        (progressive[:-2] + 23 * last_scan + b"\xff\xd9", "more than 32 scans"),
        (plain[:2] + 1024 * jpeg_segment(0xFE, b"") + plain[2:], "more than 1,024 segments"),
        (plain.replace(b"\xff\xc0", b"\xff\xc9", 1), "arithmetic"),
        (png_with(16_384 * png_chunk(b"IDAT", b"")), "more than 16,384 chunks"),
    ):
        with pytest.raises(DecodeError, match=cause):
            call(data)


def test_what_follows_a_jpeg_counts_against_no_limit():
    data = jpeg(PICTURE, progressive=True)
    assert difference(decoder.decode(data * 5), PICTURE) < 4


def test_metadata_is_never_inflated():
    text = png_chunk(b"zTXt", b"note\0\0" + zlib.compress(bytes(900_000)))
    tags = b"".join(struct.pack("<HHII", 1000 + n, 7, 30_000, 8) for n in range(3000))
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 3000) + tags
    for data in (png_with(20 * text), jpeg(PICTURE, exif=exif, mode="CMYK")):
        assert peak_bytes(partial(decoder.decode, data)) < 800_000
        assert difference(decoder.decode(data), PICTURE) < 4


def test_a_run_length_bmp_is_decoded():
    palette, rows = b"\xff\0\0\0" + b"\0\0\xff\0", b"\4\0\0\0" + b"\4\1\0\0" + b"\0\1"
    header = struct.pack("<IiiHHIIiiII", 40, 4, 2, 1, 8, 1, len(rows), 0, 0, 2, 0)
    data = b"BM" + struct.pack("<III", 62 + len(rows), 0, 62) + header + palette + rows
    red_over_blue = np.array([[[0, 0, 255]] * 4, [[255, 0, 0]] * 4])
    assert difference(decoder.decode(data), red_over_blue) == 0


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
