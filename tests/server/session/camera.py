"""A session that is called directly, so that a test controls its time, memory and crashes."""

import weakref
from time import perf_counter

from keepsight.v1 import tracking_pb2 as pb
from keepsight_server.messages import requests, results, storage
from keepsight_server.session.results import FrameResult
from keepsight_server.session.session import Session
from keepsight_server.settings import Settings
from keepsight_server.telemetry.metrics import SharedMetrics
from tests.support.stubs import INTERVAL_US, box_message, detections, walk_jpegs, walk_packets


class Camera:
    """A session, and the frames of WALK to give it. It takes and returns protocol messages."""

    def __init__(self, frames, codec=pb.CODEC_IMAGES, **settings):
        self.frames = frames
        self.options = requests.read_options(pb.SessionSettings(codec=codec, **settings))
        self.reserve_memory = lambda _: True
        self.last_command_id = 0
        self.session = self._new_session()

    def play(self, start, stop):
        return [
            results.frame_response(result).frame_result
            for frame in self.frames[start:stop]
            for result in self.session.handle_frame(requests.read_frame(frame, perf_counter()))
            if isinstance(result, FrameResult)
        ]

    def command(self, action, box, target_id="a", forget=False, **fields):
        self.last_command_id += 1
        command = pb.Command(command_id=self.last_command_id, target_id=target_id, **fields)
        getattr(command, action).box.CopyFrom(box_message(box))
        if forget:
            command.correct.forget_appearance = True
        result = self.session.handle_command(requests.read_command(command))
        return results.command_result_message(result)

    def detect(self, boxes, **fields):
        self.last_command_id += 1
        command = pb.Command(command_id=self.last_command_id, detect=detections(boxes), **fields)
        result = self.session.handle_command(requests.read_command(command))
        return results.command_result_message(result)

    def resume(self, crashed=False, last_result=None):
        """Goes on with a new session, by way of the bytes that a store would hold."""
        saved = storage.snapshot_message(self.session.snapshot(final=True), "worker")
        record = storage.read_record(saved.record.SerializeToString())
        snapshot = None if crashed else storage.read_snapshot(storage.seal(saved))
        last_result = last_result and results.read_frame_result(last_result)
        self.session = self._new_session()
        return pb.Resume.Value(
            f"RESUME_{self.session.restore(record, snapshot, not crashed, last_result).name}"
        )

    def _new_session(self):
        camera, (meter,) = weakref.proxy(self), SharedMetrics(1).meters()
        return Session(
            "s", self.options, Settings(), meter, lambda size: camera.reserve_memory(size)
        )


def stills(**settings):
    images = enumerate(walk_jpegs())
    frames = [pb.Frame(frame_id=i, image=x, capture_time_us=i * INTERVAL_US) for i, x in images]
    return Camera(frames, **settings)


def h264(b_frames=0):
    return Camera(walk_packets("h264", b_frames), pb.CODEC_H264)
