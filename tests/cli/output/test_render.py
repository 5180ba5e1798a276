from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from tests.cli.tracking import BOX
from tests.client.footage import (
    BOXES,
    PICTURES,
    RATE,
    add_video_stream,
    encode,
    read_video,
    write_video,
)


@pytest.mark.parametrize("options", [{"b_frames": 2, "rotation": 90}, {"codec": "mpeg4"}])
def test_the_rendered_video_is_upright_with_each_box_on_its_picture(keepsight, tmp_path, options):
    write_video(tmp_path / "video.mp4", **options)

    run = keepsight("track", "video.mp4", "--box", BOX, "--render", "out.mp4")

    assert (run.status, run.out) == (0, "")
    with av.open("out.mp4") as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
    for picture, original, box in zip(read_video("out.mp4"), PICTURES, BOXES, strict=True):
        change = np.abs(picture.astype(int) - original).mean(axis=2)
        x = round(box.x)
        assert change[108:132, x + 8 : x + 32].mean() < 12
        assert change[108:132, x - 3 : x + 4].max(axis=1).mean() > 25


@pytest.mark.parametrize("output", ["out.mp4", "out.mkv", "out.mov"])
@pytest.mark.parametrize(("rotation", "aspect"), [(0, Fraction(4, 3)), (90, Fraction(3, 4))])
def test_the_rendered_video_keeps_the_timing_and_pixel_shape(keepsight, output, rotation, aspect):
    stamps = [0, 1, 2, 12, 22, 23, 73]
    with av.open("video.mp4", "w") as container:
        stream = add_video_stream(container, "libx264", PICTURES[0], more="sar=4/3")
        stream.set_display_rotation(rotation)
        for stamp in stamps:
            container.mux(encode(stream, PICTURES[0], stamp))
        container.mux(stream.encode(None))

    keepsight("track", "video.mp4", "--box", BOX, "--render", output)

    with av.open(output) as container:
        assert container.streams.video[0].sample_aspect_ratio == aspect
        times = [picture.time for picture in container.decode(video=0)]
        assert times == pytest.approx([stamp / RATE for stamp in stamps], abs=1e-3)
        assert container.duration / av.time_base == pytest.approx(3, abs=0.5)


def test_odd_and_changing_sizes_are_rendered(keepsight, tmp_path):
    (tmp_path / "frames").mkdir()
    for index, size in enumerate([(321, 241), (321, 241), (640, 480)]):
        cv2.imwrite(f"frames/{index}.png", cv2.resize(PICTURES[index], size))

    keepsight("track", "frames", "--box", BOX, "--render", "out.mp4")

    assert [picture.shape for picture in read_video("out.mp4")] == [(242, 322, 3)] * 3
