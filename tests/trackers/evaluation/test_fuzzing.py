"""Whatever a label file holds, the answer is targets or an EvaluationError."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keepsight_trackers.evaluation import EvaluationError
from keepsight_trackers.evaluation.labels import read_mot_targets, read_single_target
from tests.support.mutations import mutations

pytestmark = pytest.mark.filterwarnings("error")
seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)

FILES = [
    b"x,y,w,h\n1,2,3,4\nNaN\n5,6,7,8.5\n",
    b'1,5;2;3;4\r\n"5,25";6;7;8\r\n',
    b"".join(b"%d,1,5,5,9,9,1,1,1\n" % frame for frame in range(1, 53)),
]


def test_a_changed_file_gives_whole_boxes_or_an_error(tmp_path):
    path = tmp_path / "labels.txt"

    @seeded
    @given(st.sampled_from(FILES).flatmap(mutations))
    def check(data):
        path.write_bytes(data)
        for read in (lambda: read_single_target(path, "1"), lambda: read_mot_targets(path, 99, 99)):
            with suppress(EvaluationError):
                for target in read():
                    assert np.isfinite(target.boxes[target.visibility > 0]).all()

    check()


def test_boxes_read_the_same_with_decimal_commas(tmp_path):
    path = tmp_path / "labels.txt"
    box = st.lists(st.integers(1, 500_000).map(lambda n: n / 100), min_size=4, max_size=4)

    @seeded
    @given(st.lists(box, min_size=1, max_size=3), st.sampled_from([";", "; ", "\t", " "]))
    def check(boxes, separator):
        lines = [separator.join(f"{value:g}" for value in box) for box in boxes]
        path.write_text("\n".join(lines).replace(".", ","))
        assert read_single_target(path, "1")[0].boxes.tolist() == boxes

    check()
