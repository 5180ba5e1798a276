"""What is sent again when a resumed session knows none of the accepted commands."""

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client.streaming.command_log import CommandLog

DRAWN, LATEST = pb.Box(x=10, y=10, width=20, height=20), pb.Box(x=50, y=10, width=20, height=20)
ADD = pb.Command(command_id=1, target_id="car", add=pb.Add(box=DRAWN))
CORRECT = pb.Command(command_id=2, target_id="car", correct=pb.Correct(box=DRAWN))
WITH_THE_CAR = pb.Opened(last_command_id=1, targets=[pb.Target(target_id="car")])


def log_of(command, next_frame_id=5):
    log = CommandLog()
    log.add(command, next_frame_id)
    return log


def result(frame_id, occluded=False):
    car = pb.Target(target_id="car", box=LATEST, occluded=occluded)
    return pb.FrameResult(frame_id=frame_id, targets=[car])


def test_a_waiting_box_names_its_frame_when_earlier_ones_are_resent():
    (command,) = log_of(ADD).recover(pb.Opened(), None, unanswered=[3, 4, 5]).commands
    assert (command.at_frame_id, command.add.box) == (5, DRAWN)


def test_a_box_whose_own_frame_was_bad_goes_on_the_next_one():
    assert log_of(ADD).recover(pb.Opened(), None, unanswered=[8, 9]).commands == [ADD]


def test_an_applied_correction_is_resent_with_the_latest_box():
    (command,) = log_of(CORRECT).recover(WITH_THE_CAR, result(9), unanswered=[]).commands
    assert (command.command_id, command.correct.box) == (2, LATEST)


def test_a_correction_that_was_left_out_does_not_disturb_a_later_resume():
    log = log_of(CORRECT)
    assert log.recover(WITH_THE_CAR, result(9, occluded=True), unanswered=[]) == ([], [])
    assert log.recover(WITH_THE_CAR, result(900), unanswered=[901]) == ([], [])


def test_a_command_that_failed_after_all_is_not_resent():
    log = log_of(CORRECT)
    log.discard(CORRECT.command_id)
    assert log.recover(WITH_THE_CAR, result(9), unanswered=[]) == ([], [])


def test_a_refused_resend_is_reported_once_and_not_tried_again():
    log = log_of(ADD)
    log.recover(pb.Opened(), None, unanswered=[])
    refusal = pb.CommandResult(command_id=1, target_id="car", error=pb.Error(message="no room"))
    log.on_resent_result(refusal)

    (error,) = log.take_errors()
    assert (error.target_id, "no room" in str(error)) == ("car", True)
    assert log.recover(pb.Opened(), None, unanswered=[]) == ([], [])
    assert not log.take_errors()
