import shlex

import pytest

from keepsight_cli.arguments.boxes import InitialBox, join_box_words, parse_boxes
from keepsight_cli.errors import CommandError


@pytest.mark.parametrize(
    "typed",
    [
        "--box -3,200,35.5,131",
        "--box=-3,200,35.5,131",
        "--box '-3, 200, 35.5, 131'",
        "--box -3 200 35.5 131",
        "--box [-3, 200, 35.5, 131]",
        "--box [ -3 , 200 , 35.5 , 131 ]",
        "--box '(-3; 200; 35.5; 131)'",
        "--box '-3\t200\t35.5\t131\r'",
    ],
)
def test_a_box_is_read_however_it_is_typed(typed):
    option, source = join_box_words([*shlex.split(typed), "2024"])
    assert source == "2024"
    assert parse_boxes([option.removeprefix("--box=")], 0) == [
        InitialBox("1", (-3, 200, 35.5, 131), 0)
    ]


def test_a_box_may_have_a_name_and_a_frame():
    assert parse_boxes(["a=b@c=1,2,3,4@25", "5,6,7,8"], start_frame=9) == [
        InitialBox("a=b@c", (1, 2, 3, 4), 25),
        InitialBox("2", (5, 6, 7, 8), 9),
    ]


@pytest.mark.parametrize(
    "text",
    ["", "1,2,3", "1,5 2,5 3 4", "a,b,c,d", "1,2,3,4@", "1,2,3,4@-1", "nan,2,3,4", "1,2,0,4"],
)
def test_a_bad_box_is_quoted_in_its_error(text):
    with pytest.raises(CommandError, match=f"--box '{text}'"):
        parse_boxes([text], 0)


def test_two_boxes_may_not_share_a_name():
    with pytest.raises(CommandError, match="two boxes"):
        parse_boxes(["2=1,2,3,4", "1,2,3,4"], 0)
