import pytest

from keepsight_cli.arguments.detections import detector_rhythm, read_detections
from keepsight_cli.errors import CommandError

CLEAN = "1,-1,10.5,20,30,40,0.9,-1,-1,-1\n3,-1,-5,6,7,8,0.25,-1,-1,-1\n"


@pytest.fixture
def read(tmp_path):
    def read(text, score_range=None):
        (tmp_path / "det.txt").write_bytes(text.encode())
        found = read_detections(tmp_path / "det.txt", score_range)
        return {frame: [(*each.box, each.score) for each in found[frame]] for frame in found}

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        "frame,id,x,y,w,h,score\n" + CLEAN.replace(",-1,-1,-1", ""),
        "# made by a detector\n" + CLEAN.replace(",", " "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("1,-1,10", "1,,10").replace("3,-1", "3,person"),
        "Frame,Conf,bb_left,bb_top,bb_width,bb_height\n1,0.9,10.5,20,30,40\n3,0.25,-5,6,7,8",
        "# frame y x h w score class\n1 20 10.5 40 30 0.9 0\n3 6 -5 8 7 0.25 0",
        "# the columns are frame id x y w h score\n" + CLEAN,
        "Camera to the right of the gate\n" + CLEAN,
        "\n".join(reversed(CLEAN.replace("3,-1", "3.000e+00, -1").splitlines())),
    ],
)
def test_files_as_tools_write_them_read_the_same(read, text):
    assert read(text) == {0: [(10.5, 20, 30, 40, 0.9)], 2: [(-5, 6, 7, 8, 0.25)]}


def test_scores_on_another_scale_are_spread_over_the_given_range(read):
    text = "1,-1,0,0,9,9,-3\n1,-1,0,0,9,9,0.5\n1,-1,0,0,9,9,40\n"

    assert [row[-1] for row in read(text, (-1, 2))[0]] == [0, 0.5, 1]
    with pytest.raises(CommandError, match=r"line 1: .*--score-range.* from -3 to 40"):
        read(text)


def test_a_file_without_scores_is_sure_of_every_box(read):
    assert read("1,7,0,0,9,9,-1,-1,-1,-1") == {0: [(0, 0, 9, 9, 1)]}


def test_a_heading_with_no_rows_holds_no_detections(read):
    assert read("frame,id,x,y,width,height,score\n") == {}


def test_a_detector_that_ran_on_every_nth_frame_is_recognised():
    assert detector_rhythm([9, 14, 24, 29, 34, 39, 44, 99]) == (5, 4)
    assert detector_rhythm([9, 14, 24, 29, 34, 39, 44, 45]) == (1, 0)
    assert detector_rhythm([0, 10, 20]) == (1, 0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,-1,0,0,9,9,1", "line 1: frames are whole numbers from 1"),
        ("1,-1,nan,0,9,9,1", "line 1: write finite numbers"),
        ("1,-1,0,0,-9,9,1", "line 1: a width or height is negative"),
        (CLEAN + "4,-1,5,6,7,8", "line 3: it has 6 values, and the first row 10"),
        ("1,10,20,30,40,0.9", "line 1: write finite numbers"),
        ("frame,id,x1,y1,x2,y2,score\n" + CLEAN, "line 1: the boxes are given by their corners"),
        ("# frame id x1 y1 x2 y2 score\n" + CLEAN, "line 1: the boxes are given by their corners"),
        ("frame,id,cx,cy,w,h,score\n" + CLEAN, "line 1: the boxes are given by their centres"),
        ("1,-1,0.5,0.5,0.1,0.3,0.9", "line 1: no box is over 1 pixel high"),
        ("no boxes here", "line 1: no row has the form"),
    ],
)
def test_an_unusable_file_is_refused_with_its_line(read, text, cause):
    with pytest.raises(CommandError, match=cause):
        read(text)
