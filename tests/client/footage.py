"""One drawn scene, in the forms in which users bring it."""

import av
import cv2
import numpy as np

from keepsight_trackers import Box
from keepsight_trackers.evaluation.drawing import Scene, path

RATE = 25
BOXES = path((40, 100, 40, 40), (196, 100, 40, 40), 40)
PICTURES = list(Scene(BOXES).frames())
JPEGS = [cv2.imencode(".jpg", picture)[1].tobytes() for picture in PICTURES]


def is_on_target(box, index):
    """Within 3 px, which is less than the target moves in one frame."""
    return Box(*box).distance(BOXES[index]) < 3


def nearest_picture(jpeg):
    """The index of the picture that a JPEG of any size shows."""
    shown = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    size = shown.shape[1::-1]
    scaled = (cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in PICTURES)
    return int(np.argmin([cv2.absdiff(each, shown).mean() for each in scaled]))


def add_video_stream(container, codec, picture, b_frames=0, more="keyint=10", rate=RATE):
    options = {
        "libx264": {"x264-params": f"bframes={b_frames}:b-adapt=0:scenecut=0:qp=16:{more}"},
        "libx265": {"x265-params": f"bframes={b_frames}:qp=16:log-level=none:pools=1:{more}"},
        "mpeg2video": {"qmax": "3", "sc_threshold": "1000000000"},
        "libvpx-vp9": {"crf": "10", "deadline": "realtime"},
    }.get(codec, {"qmax": "3"})
    if codec.startswith("libx"):
        options["preset"] = "ultrafast"
    stream = container.add_stream(codec, rate, options=options)
    encoder = stream.codec_context
    encoder.height, encoder.width = picture.shape[:2]
    encoder.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    encoder.thread_count = 1
    if codec == "mpeg2video":
        encoder.max_b_frames = b_frames
    return stream


def encode(stream, picture, index):
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="bgr24")
    frame.pts = index
    return stream.encode(frame)


def write_video(
    file,
    codec="libx264",
    b_frames=0,
    rotation=0,
    hidden=0,
    pictures=PICTURES,
    mirrored=False,
    **settings,
):
    """`rotation` stores the pictures on their side and `mirrored` reversed, as a phone does. An
    edit list hides the first `hidden` of them, as after trimming without re-encoding."""
    unmirrored = [picture[:, ::-1] if mirrored else picture for picture in pictures]
    stored = [np.rot90(picture, rotation // 90) for picture in unmirrored]
    with av.open(str(file), "w") as container:
        stream = add_video_stream(container, codec, stored[0], b_frames, **settings)
        if rotation or mirrored:
            stream.set_display_rotation(-rotation, hflip=mirrored)
        for index, picture in enumerate(stored):
            container.mux(encode(stream, picture, index - hidden))
        container.mux(stream.encode(None))
    return file


def write_folder(folder, name="{:04}.jpg"):
    folder.mkdir()
    for index, jpeg in enumerate(JPEGS):
        (folder / name.format(index)).write_bytes(jpeg)
    return folder


def read_video(file):
    with av.open(str(file)) as container:
        return [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]
