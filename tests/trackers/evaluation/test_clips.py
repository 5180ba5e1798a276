import cv2
import numpy as np
import pytest

from keepsight_trackers.evaluation import EvaluationError, find_clips, load_tracks
from tests.client.footage import PICTURES, write_video

NAN = [np.nan] * 4


def write_clip(folder, labels, images=3, image_folder="img", name="{:04}.jpg"):
    """Image number n is filled with n, up to 255."""
    (folder / image_folder).mkdir(parents=True)
    for number in range(1, images + 1):
        data = cv2.imencode(".png", np.full((60, 80), number % 256, np.uint8))[1]
        (folder / image_folder / name.format(number)).write_bytes(data)
    for file, text in labels.items():
        (folder / file).parent.mkdir(exist_ok=True)
        (folder / file).write_bytes(text.encode())
    return folder


def single(folder, text, **options):
    return find_clips(write_clip(folder, {"groundtruth_rect.txt": text}, **options))[0]


def numbers_of(clip):
    return [picture[0, 0, 0] for picture in clip.footage.frames()]


@pytest.mark.parametrize(
    "text",
    [
        "1,2,3,4\nNaN,NaN,NaN,NaN\n5,6,7,8.5",
        "1\t2\t3\t4\r\n0\t0\t0\t0\r\n5\t6\t7\t8.5\r\n",
        "\ufeff 1  2  3  4 \n\nnan nan nan nan\n5, 6, 7, 8.5\n\n\n",
        "1;2;3;4;\nNaN;;;;\n5;6;7;8.5;\n",
        'X,Y,W,H\n"1","2","3","4"\n9,9,0,9\n5e0,6,7,8.5\n',
        "1,2,3,4\nNaN\n5,6,7,8.5",
        "sep=;\n1;2;3;4\nNaN\n5;6,000;7;8,5\n;;;\n",
        "1,0\t2,0\t3,0\t4,0\nNaN\n5 6 7 8,5",
        '1,2,3,4\nNaN\n5,6,7,"8,5"',
        "1,2,3,4\n0\t0\t0\t0\n5,6, 7,8.5",
    ],
)
def test_label_files_as_people_save_them(tmp_path, text):
    (target,) = single(tmp_path / "clip", text).targets
    np.testing.assert_array_equal(target.boxes, [[1, 2, 3, 4], NAN, [5, 6, 7, 8.5]])
    assert list(target.visibility) == [1, 0, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,3,4\n\n1,2,3", "line 3 has 3 values"),
        ("1,2,3,4\n1,2,three,4", "line 2: 'three' is not a number"),
        ("1,5,2,3,4", "found 5 values"),
        ("1,2,3,4\n1,5,2,3,4", "decimal commas need semicolons"),
        ("1\t2\t3\t4\n1,200\t2.5\t3\t4", "line 2: '1,200' may have a decimal comma"),
        ("1,2,3,4\n1,,3,4", "line 2 has a missing or impossible value"),
        ("1,2,3,4\n1e308,2,1e308,4", "line 2 has a missing or impossible value"),
        ("1,2,3,4\n" * 4, "labels for 4 frames but 3 images"),
        ("1,2,3,4\n,,,\n1,2,3,4", "line 2 has only separators"),
        ("", "holds no box"),
    ],
)
def test_bad_label_files_name_the_cause(tmp_path, text, cause):
    with pytest.raises(EvaluationError, match=cause):
        single(tmp_path / "clip", text)


def test_a_target_starts_at_its_first_box(tmp_path):
    (target,) = single(tmp_path / "clip", "0,0,0,0\n1,2,3,4\n1,2,3,4").targets
    assert (target.start, len(target)) == (1, 2)


def test_images_are_in_natural_order_without_strays(tmp_path):
    folder = write_clip(
        tmp_path / "улица [1]", {"groundtruth_rect.txt": "1,2,3,4"}, 11, name="кадр {}.JPG"
    )
    for stray in ("Thumbs.db", "._кадр 1.JPG", "cover.jpg", "notes 1.txt"):
        (folder / "img" / stray).write_text("stray")
    assert numbers_of(find_clips(tmp_path)[0]) == list(range(1, 12))


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_video_is_read_as_a_player_shows_it(tmp_path, rotation, mirrored):
    (tmp_path / "groundtruth_rect.txt").write_text("1,2,3,4")
    write_video(tmp_path / "video.mp4", rotation=rotation, mirrored=mirrored, pictures=PICTURES[:1])
    (picture,) = find_clips(tmp_path)[0].footage.frames()
    assert np.abs(picture.astype(int) - PICTURES[0]).mean() < 4


@pytest.mark.parametrize("frame", ["0", "1.5", "1e12"])
def test_an_impossible_frame_number_is_refused(tmp_path, frame):
    with pytest.raises(EvaluationError, match="numbered from 1"):
        mot_clip(tmp_path / "clip", [(frame, 1, 5, 5, 10, 20, 1, 1, 1)])


def test_otb_as_published(tmp_path):
    row = "1,2,3,4\n"
    otb = tmp_path / "OTB100"
    write_clip(otb / "David/David", {"groundtruth_rect.txt": row * 471}, 770)
    write_clip(otb / "Diving", {"groundtruth_rect.txt": row * 2})
    write_clip(otb / "Human4", {"groundtruth_rect.1.txt": "", "groundtruth_rect.2.txt": row * 3})
    write_clip(otb / "Jogging", {f"groundtruth_rect.{n}.txt": row * 3 for n in (1, 2)})
    clips = find_clips(tmp_path)
    assert {str(clip): [target.id for target in clip.targets] for clip in clips} == {
        "OTB100/David": ["1"],
        "OTB100/Diving": ["1"],
        "OTB100/Human4": ["2"],
        "OTB100/Jogging": ["1", "2"],
    }
    assert clips[0].footage.images[0].name == "0300.jpg"
    assert numbers_of(clips[1])[0] == 1


def mot_clip(folder, rows):
    labels = {
        "gt/gt.txt": "\n".join(",".join(map(str, row)) for row in rows),
        "seqinfo.ini": "[Sequence]\r\nimDir=img1\r\nframeRate=14\r\n",
    }
    return find_clips(write_clip(folder, labels, 100, "img1"))[0]


def test_mot_targets_follow_the_protocol(tmp_path):
    def person(number, frames, x=5, flag=1, kind=1, visibility=1.0):
        return [(frame, number, x, 5, 10, 20, flag, kind, visibility) for frame in frames]

    rows = person(1, range(1, 5), visibility=0.79) + person(1, range(5, 10), x=0)
    rows += person(1, [*range(10, 30), *range(35, 65)], visibility=0.8)
    rows += person(2, range(100, 50, -1), x=70) + person(3, range(1, 50))
    rows += person(4, range(1, 99), flag=0) + person(5, range(1, 99), kind=7)
    rows += person(6, range(1, 99), x=71)
    clip = mot_clip(tmp_path / "MOT17-02", rows)
    assert clip.footage.fps == 14
    assert [(t.id, t.start, t.stop) for t in clip.targets] == [("1", 9, 89), ("2", 50, 100)]
    assert list(clip.targets[0].visibility) == [0.8] * 20 + [0] * 5 + [0.8] * 30 + [0] * 25


def test_mot_labels_with_no_usable_target_name_the_cause(tmp_path):
    with pytest.raises(EvaluationError, match="visibility of id 3 on frame 1"):
        mot_clip(tmp_path / "a", [(1, 3, 5, 5, 10, 20, 1, 1, -1)])
    with pytest.raises(EvaluationError, match="no labelled target"):
        mot_clip(tmp_path / "b", [(1, 3, 5, 5, 10, 20, 1, 1, 1)])


def test_ten_column_mot_labels_are_always_visible(tmp_path):
    rows = [(frame, 3, 5, 5, 10, 20, 1, -4.1, -7.3, 0) for frame in range(1, 51)]
    assert list(mot_clip(tmp_path / "TUD", rows).targets[0].visibility) == [1] * 50


@pytest.mark.parametrize(
    ("name", "text", "flagged"),
    [
        ("clip.txt", "1 2 3 4\n5 6 7 8", [False, False]),
        (
            "set/clip/1.csv",
            "frame,target,x,y,width,height,state,occluded\n"
            "1,car,5,6,7,8,LOST,true\n0,car,1,2,3,4,TRACKING,false",
            [False, True],
        ),
    ],
)
def test_result_files_from_other_tools(tmp_path, name, text, flagged):
    clip = single(tmp_path / "set/clip", "1,2,3,4\n1,2,3,4")
    (tmp_path / "results/set/clip").mkdir(parents=True)
    (tmp_path / "results" / name).write_text(text)
    (track,) = load_tracks(tmp_path / "results", clip)
    assert track.boxes.tolist() == [[1, 2, 3, 4], [5, 6, 7, 8]]
    assert track.flagged.tolist() == flagged


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("other.txt", "", "no result for target 1 of set/clip"),
        ("clip.txt", "1,2,3,4", "no row for frame 1"),
        ("clip.txt", "frame,x,y,w,h\n" + "0,1,2,3,4\n1,1,2,3,4\n" * 2, "several rows"),
        ("clip.txt", "x,y,w,h,confidence\n" + "1,2,3,4,55\n" * 2, "from 0 to 1"),
    ],
)
def test_bad_result_files_name_the_cause(tmp_path, name, text, cause):
    clip = single(tmp_path / "set/clip", "1,2,3,4\n1,2,3,4")
    (tmp_path / name).write_text(text)
    with pytest.raises(EvaluationError, match=cause):
        load_tracks(tmp_path, clip)
