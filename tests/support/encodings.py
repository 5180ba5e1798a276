"""The ways in which cameras and backends write a BGR picture."""

import io
import re
from fractions import Fraction

import av
import cv2
import numpy as np
from PIL import ExifTags, Image

from keepsight_trackers import Box

# What was done to the upright picture to store it under each EXIF orientation.
STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def smooth_picture(width=160, height=120):
    coarse = np.random.default_rng(1).integers(30, 226, (5, 6, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_LINEAR)


def pixels_of(frame):
    return frame.patch(Box(0, 0, frame.width, frame.height), (frame.width, frame.height))


def difference(frame, picture):
    assert (frame.height, frame.width) == picture.shape[:2]
    return np.abs(np.atleast_3d(pixels_of(frame)).astype(int) - np.atleast_3d(picture)).mean()


def grey(picture):
    return cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)


def saved(picture, kind, mode="RGB", orientation=1, **options):
    image = Image.fromarray(picture[..., ::-1])
    image = image.quantize() if mode == "P" else image.convert(mode)
    if orientation > 1:
        image = image.transpose(STORED_AS[orientation])
        options["exif"] = Image.Exif()
        options["exif"][ExifTags.Base.Orientation] = orientation
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def jpeg(picture, **options):
    return saved(picture, "JPEG", quality=95, **options)


def without_huffman_tables(data):
    stripped = data[: data.index(b"\xff\xc4")] + data[data.index(b"\xff\xda") :]
    assert len(stripped) < len(data) - 400
    return stripped


def jpeg_segment(marker, content):
    return bytes([0xFF, marker]) + (len(content) + 2).to_bytes(2) + content


def with_opencv(suffix, picture, *options):
    return cv2.imencode(suffix, picture, options)[1].tobytes()


def sampled_jpeg(picture, layout):
    factor = getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{layout}")
    return with_opencv(".jpg", picture, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, factor)


def nv12(picture):
    height, width = picture.shape[:2]
    planes = cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420).ravel()
    luma, chroma = np.split(planes, [width * height])
    return luma.tobytes() + chroma.reshape(2, -1).T.tobytes()


COLOUR_IMAGES = {
    "jpeg": jpeg,
    "progressive jpeg": lambda p: jpeg(p, progressive=True),
    "4:2:2 jpeg": lambda p: sampled_jpeg(p, 422),
    "4:4:4 jpeg": lambda p: sampled_jpeg(p, 444),
    "4:4:0 jpeg": lambda p: sampled_jpeg(p, 440),
    "4:1:1 jpeg": lambda p: sampled_jpeg(p, 411),
    "rgb jpeg": lambda p: jpeg(p, keep_rgb=True),
    "cmyk jpeg": lambda p: jpeg(p, mode="CMYK"),
    "jpeg with restart markers": lambda p: jpeg(p, restart_marker_rows=1),
    "jpeg without huffman tables": lambda p: without_huffman_tables(jpeg(p)),
    "jpeg padded after its end": lambda p: jpeg(p) + bytes(1000),
    "jpeg padded before its end": lambda p: jpeg(p)[:-2] + bytes(40) + b"\xff\xd9",
    "jpeg padded in its header": lambda p: re.sub(b"(?=\xff\xdb)", b"\0\0", jpeg(p), count=1),
    "jpeg with no end marker": lambda p: jpeg(p)[:-2],
    "padded jpeg with no end marker": lambda p: jpeg(p)[:-2] + bytes(500),
    "padded cmyk jpeg with no end marker": lambda p: jpeg(p, mode="CMYK")[:-2] + bytes(50),
    "jpeg with unreadable exif": lambda p: jpeg(p, exif=b"Exif\0\0nonsense"),
    "turned jpeg": lambda p: jpeg(p, orientation=6),
    "png": lambda p: saved(p, "PNG", compress_level=1),
    "turned png": lambda p: saved(p, "PNG", orientation=8, compress_level=1),
    "png with alpha": lambda p: saved(p, "PNG", "RGBA", compress_level=1),
    "png with a palette": lambda p: saved(p, "PNG", "P", transparency=b"\xff\x80"),
    "16-bit png": lambda p: with_opencv(".png", p.astype(np.uint16) * 257),
    "webp": lambda p: saved(p, "WEBP", quality=95, method=0),
    "turned webp": lambda p: saved(p, "WEBP", orientation=3, lossless=True, method=0),
    "animated webp": lambda p: saved(
        p, "WEBP", quality=95, method=0, save_all=True, append_images=[Image.fromarray(~p)]
    ),
    "bmp": lambda p: saved(p, "BMP"),
}
GREY_IMAGES = {
    "grey jpeg": lambda p: jpeg(p, mode="L"),
    "grey png with alpha": lambda p: saved(p, "PNG", "LA", compress_level=1),
    "16-bit grey png": lambda p: with_opencv(".png", grey(p).astype(np.uint16) * 257),
}


def video_packets(
    pictures, codec, pixel_format="yuv420p", b_frames=0, keyframes=100, bt709=False, more=""
):
    """(access unit, picture index) in the order of sending. `more` adds encoder settings."""
    library = {"h264": "x264", "h265": "x265"}[codec]
    encoder = av.CodecContext.create(f"lib{library}", "w")
    encoder.height, encoder.width = pictures[0].shape[:2]
    encoder.pix_fmt, encoder.time_base, encoder.thread_count = pixel_format, Fraction(1, 25), 1
    settings = f"bframes={b_frames}:b-adapt=0:keyint={keyframes}:scenecut=0:open-gop=0:qp=14"
    if codec == "h265":
        settings += ":log-level=none:pools=1"
    if more:
        settings += f":{more}"
    encoder.options = {"preset": "ultrafast", f"{library}-params": settings}
    if pixel_format == "gray":
        encoder.color_range = 2
    if bt709:
        encoder.colorspace = 1
    packets = []
    for index, picture in enumerate(pictures):
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="bgr24")
        frame = frame.reformat(format=pixel_format, dst_colorspace="ITU709" if bt709 else "ITU601")
        frame.pts = index
        packets += encoder.encode(frame)
    return [(bytes(packet), packet.pts) for packet in packets + encoder.encode(None)]


def without_sei(h264):
    """The packet as a camera that marks no recovery points would send it."""
    return b"\0\0\1".join(unit for unit in h264.split(b"\0\0\1") if unit[:1] != b"\x06")
