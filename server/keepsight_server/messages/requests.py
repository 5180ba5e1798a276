"""What a client sends: frames, commands and a session's settings."""

import zlib

from keepsight.v1 import tracking_pb2 as pb
from keepsight_trackers import DEFAULT_LOST_TIMEOUT, DEFAULT_TRACKER

from ..errors import Reason, Refusal
from ..limits import MAX_LABELS, MAX_PARAMETERS
from ..media.frames import DetectionBatch, EncodedFrame, Payload, RawLayout
from ..session.options import Codec, SessionOptions
from ..session.pending import Action, Command
from .detections import batch_message, read_batch
from .enums import EnumMap, short_names
from .results import box_message, read_box, read_size, size_message

_CODECS = EnumMap(Codec, pb.Codec.DESCRIPTOR)
_PIXEL_FORMATS = short_names(pb.PixelFormat.DESCRIPTOR)
_PIXEL_FORMAT_NUMBERS = {name: number for number, name in _PIXEL_FORMATS.items()}
_PAYLOADS = {None: Payload.NONE} | {payload.value: payload for payload in Payload}
_ACTIONS = {None: None} | {action.name.lower(): action for action in Action}
_GAPS = (pb.DISCONTINUITY_GAP, pb.DISCONTINUITY_RESTART)
_CLOCK_JUMPS = (pb.DISCONTINUITY_CLOCK_JUMP, pb.DISCONTINUITY_RESTART)


def read_frame(message: pb.Frame, arrived: float) -> EncodedFrame:
    """Each read of a bytes field copies it, so the frame's bytes are read once, here."""
    kind = message.WhichOneof("payload")
    layout, time_us, presentation_us, keyframe, decode_only = None, None, 0, True, False
    if kind == "packet":
        packet = message.packet
        data, keyframe, decode_only = packet.data, packet.keyframe, packet.decode_only
        time_us = presentation_us = packet.presentation_time_us
    elif kind == "raw":
        raw = message.raw
        data = raw.data
        layout = RawLayout(_PIXEL_FORMATS.get(raw.format, "unspecified"), raw.width, raw.height)
    else:
        data = message.image
    discontinuity = message.discontinuity
    has_detections = message.HasField("detections") and not decode_only
    return EncodedFrame(
        frame_id=message.frame_id,
        arrived=arrived,
        payload=_PAYLOADS[kind],
        data=data,
        time_us=message.capture_time_us if message.HasField("capture_time_us") else time_us,
        gap=discontinuity in _GAPS,
        clock_jump=discontinuity in _CLOCK_JUMPS,
        damaged=message.damaged,
        raw_layout=layout,
        presentation_us=presentation_us,
        keyframe=keyframe,
        decode_only=decode_only,
        batch=read_batch(message.detections) if has_detections else None,
    )


def still_frame_message(frame: EncodedFrame) -> pb.Frame:
    """The id and the pixels of a still image, which is all that a late box needs of it."""
    message = pb.Frame(frame_id=frame.frame_id, damaged=frame.damaged)
    if layout := frame.raw_layout:
        raw = message.raw
        raw.format = pb.PixelFormat.ValueType(_PIXEL_FORMAT_NUMBERS.get(layout.pixel_format, 0))
        raw.width, raw.height, raw.data = layout.width, layout.height, frame.data
    else:
        message.image = frame.data
    return message


def read_command(message: pb.Command) -> Command:
    action = _ACTIONS[message.WhichOneof("action")]
    placement = message.add if action is Action.ADD else message.correct
    return Command(
        message.command_id,
        message.target_id,
        action,
        read_box(placement.box),
        drawn_on=read_size(placement.drawn_on) if placement.HasField("drawn_on") else None,
        forget_appearance=message.correct.forget_appearance,
        at_frame_id=message.at_frame_id if message.HasField("at_frame_id") else None,
        at_time_us=message.at_time_us if message.HasField("at_time_us") else None,
        label=message.add.label,
        batch=read_batch(message.detect) if action is Action.DETECT else DetectionBatch(),
    )


def command_checksum(message: pb.Command) -> int:
    return zlib.crc32(message.SerializeToString(deterministic=True))


def pending_command_message(command: Command) -> pb.Command:
    """A command as a message again. A removal or a pin is never pending, so never stored."""
    message = pb.Command(
        command_id=command.command_id,
        target_id=command.target_id,
        at_frame_id=command.at_frame_id,
        at_time_us=command.at_time_us,
    )
    box, drawn_on = box_message(command.box), size_message(command.drawn_on)
    if command.detects:
        message.detect.CopyFrom(batch_message(command.batch))
    elif command.adds:
        message.add.CopyFrom(pb.Add(box=box, drawn_on=drawn_on, label=command.label))
    else:
        forget = command.forget_appearance
        message.correct.CopyFrom(pb.Correct(box=box, drawn_on=drawn_on, forget_appearance=forget))
    return message


def read_options(message: pb.SessionSettings) -> SessionOptions:
    """Fills in the defaults. Raises a Refusal."""
    problems = {
        "the codec is unknown": message.codec not in pb.Codec.values(),
        "the overload policy is unknown": message.overload_policy not in pb.OverloadPolicy.values(),
        f"a session has at most {MAX_LABELS} labels": len(message.labels) > MAX_LABELS,
    }
    for problem, found in problems.items():
        if found:
            raise Refusal(Reason.INVALID_REQUEST, problem)
    if len(message.parameters) + len(message.matching) > MAX_PARAMETERS:
        raise Refusal(Reason.INVALID_PARAMETER, f"no session has over {MAX_PARAMETERS} parameters")
    has_timeout = message.HasField("lost_timeout_seconds")
    return SessionOptions(
        tracker=message.tracker or DEFAULT_TRACKER,
        parameters=dict(message.parameters),
        codec=_CODECS.members.get(message.codec, Codec.IMAGES),
        rotation_degrees=message.rotation_degrees,
        keeps_latest=message.overload_policy == pb.OVERLOAD_POLICY_KEEP_LATEST,
        lost_timeout_seconds=message.lost_timeout_seconds if has_timeout else DEFAULT_LOST_TIMEOUT,
        labels=dict(message.labels),
        end_on_exit=message.end_on_exit,
        matching=dict(message.matching),
    )


def options_message(options: SessionOptions) -> pb.SessionSettings:
    policy = pb.OVERLOAD_POLICY_KEEP_LATEST if options.keeps_latest else pb.OVERLOAD_POLICY_WAIT
    return pb.SessionSettings(
        tracker=options.tracker,
        parameters=options.parameters,
        codec=_CODECS.numbers[options.codec],
        rotation_degrees=options.rotation_degrees,
        overload_policy=policy,
        lost_timeout_seconds=options.lost_timeout_seconds,
        labels=options.labels,
        end_on_exit=options.end_on_exit,
        matching=options.matching,
    )
