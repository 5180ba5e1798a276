"""A bare client made of the generated stubs, for testing the protocol itself."""

import queue
from functools import cache
from itertools import takewhile

import grpc
import simplejpeg

from keepsight.v1 import tracking_pb2 as pb
from keepsight.v1 import tracking_pb2_grpc
from keepsight_trackers import Box
from keepsight_trackers.evaluation.drawing import Scene, path
from tests.support.encodings import video_packets

TIMEOUT = 120
INTERVAL_US = 40_000
WALK = Scene(path((30, 80, 40, 60), (230, 110, 40, 60), 60))
START = WALK.boxes[0]
_OPTIONS = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]


def jpeg(picture):
    return simplejpeg.encode_jpeg(picture, 90, "BGR", "420")


@cache
def walk_jpegs():
    return [jpeg(picture) for picture in WALK.frames()]


@cache
def walk_packets(codec="h264", b_frames=0):
    """WALK as video frames, numbered in decoding order, with a keyframe every 20 pictures."""
    packets = video_packets(list(WALK.frames()), codec, b_frames=b_frames, keyframes=20)
    return [
        pb.Frame(
            frame_id=number,
            packet={
                "data": data,
                "presentation_time_us": index * INTERVAL_US,
                "keyframe": not index % 20,
            },
        )
        for number, (data, index) in enumerate(packets)
    ]


def picture_index(result):
    return result.capture_time_us // INTERVAL_US


def box_message(box):
    return pb.Box(**dict(zip(("x", "y", "width", "height"), box, strict=True)))


def detections(boxes, label="figure"):
    return pb.Detections(items=[pb.Detection(box=box_message(box), label=label) for box in boxes])


def boxes(result):
    return {t.target_id: (t.box.x, t.box.y, t.box.width, t.box.height) for t in result.targets}


def overlap(result, truth, target_id="a"):
    return Box(*boxes(result)[target_id]).iou(Box(*truth))


def without_timing(result):
    copy = pb.FrameResult()
    copy.CopyFrom(result)
    copy.ClearField("timing")
    return copy


def reason(error):
    """The name of the ErrorReason of a failed call."""
    return dict(error.trailing_metadata())["keepsight-reason"]


def channel_to(address, credentials=None):
    if credentials:
        return grpc.secure_channel(address, credentials, _OPTIONS)
    return grpc.insecure_channel(address, _OPTIONS)


def call(address, method, metadata=(), credentials=None, **fields):
    """Makes one unary call."""
    with channel_to(address, credentials) as channel:
        stub = getattr(tracking_pb2_grpc.TrackingServiceStub(channel), method)
        return stub(getattr(pb, f"{method}Request")(**fields), TIMEOUT, metadata)


class Stream:
    """One Track call on a connection of its own. Leaving `with` cancels it."""

    def __init__(self, address, metadata=(), credentials=None, timeout=TIMEOUT):
        self._channel = channel_to(address, credentials)
        self._requests = queue.SimpleQueue()
        track = tracking_pb2_grpc.TrackingServiceStub(self._channel).Track
        self.call = track(iter(self._requests.get, None), timeout, metadata)
        self.opened = None
        self.last_command_id = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cancel()

    def cancel(self):
        self.call.cancel()
        self._requests.put(None)
        self._channel.close()

    def send(self, **kind):
        self._requests.put(pb.TrackRequest(**kind))

    def receive(self, kind):
        """The next message, which must be of that kind. Held notices are passed over."""
        response = next(self.call)
        while response.HasField("held") and kind != "held":
            response = next(self.call)
        assert response.WhichOneof("kind") == kind, response
        return getattr(response, kind)

    def open(self, session_id="", mode=pb.OPEN_MODE_CREATE, settings=None, **fields):
        self.send(open=pb.Open(session_id=session_id, mode=mode, settings=settings, **fields))
        self.opened = self.receive("opened")
        self.last_command_id = self.opened.last_command_id
        return self

    def track(self, frame_id, image=None, **fields):
        self.send(frame=pb.Frame(frame_id=frame_id, image=image, **fields))
        return self.receive("frame_result")

    def walk(self, frame_ids):
        """Tracks those frames of WALK, one at a time."""
        return [self.track(index, walk_jpegs()[index]) for index in frame_ids]

    def play(self, frames, flush=True):
        """Sends frames without waiting, and returns the results that they bring about."""
        for frame in frames:
            self.send(frame=frame)
        if flush:
            self.send(flush=pb.Flush())
        self.send()  # an empty message is answered in its turn, and so marks the end
        responses = takewhile(lambda response: not response.HasField("error"), self.call)
        return [each.frame_result for each in responses if each.HasField("frame_result")]

    def send_command(self, target_id, at=None, **action):
        self.last_command_id += 1
        fields = {"command_id": self.last_command_id, "target_id": target_id, "at_frame_id": at}
        self.send(command=pb.Command(**fields, **action))

    def command(self, target_id, at=None, **action):
        self.send_command(target_id, at, **action)
        return self.receive("command_result")

    def add(self, target_id, box, at=None, **fields):
        return self.command(target_id, at, add=pb.Add(box=box_message(box), **fields))

    def correct(self, target_id, box, at=None, **fields):
        return self.command(target_id, at, correct=pb.Correct(box=box_message(box), **fields))

    def remove(self, target_id):
        return self.command(target_id, remove=pb.Remove())

    def finish(self, close=False):
        """Ends the stream, keeping the session unless `close`, and returns what was left."""
        if close:
            self.send(close=pb.Close())
        self._requests.put(None)
        return list(self.call)

    def failure(self):
        """Reads to the end of the stream, and returns the error that it must end with."""
        try:
            list(self.call)
        except grpc.RpcError as error:
            return error
        raise AssertionError("the stream ended with OK")
