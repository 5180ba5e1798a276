"""The service that a user would write: grpcio, `cv2.imdecode` and an OpenCV tracker.

It speaks just enough of Keepsight's protocol for one load generator to drive both. It checks
nothing, stores nothing and counts nothing. It prints its port, and stops when its input closes.
"""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import av
import cv2
import grpc
import numpy as np

from benchmarks.opencv_trackers import Peer
from keepsight.v1 import tracking_pb2 as pb

_MAX_SESSIONS = 128


def track(requests: Iterator[pb.TrackRequest], _: object) -> Iterator[pb.TrackResponse]:
    video = av.CodecContext.create("h264", "r")
    video.thread_count = 1
    converter = av.video.reformatter.VideoReformatter()
    trackers: dict[str, Peer] = {}
    new_boxes: dict[str, pb.Box] = {}

    def decode(frame: pb.Frame) -> Any:
        if frame.HasField("image"):
            return cv2.imdecode(np.frombuffer(frame.image, np.uint8), cv2.IMREAD_COLOR)
        if frame.HasField("raw"):
            return np.frombuffer(frame.raw.data, np.uint8).reshape(-1, frame.raw.width, 3)
        (picture,) = video.decode(av.Packet(frame.packet.data))
        return converter.reformat(picture, format="bgr24", threads=1).to_ndarray()

    for request in requests:
        if request.HasField("frame") and not (trackers or new_boxes):
            idle = pb.FrameResult(
                frame_id=request.frame.frame_id, outcome=pb.FRAME_OUTCOME_NO_TARGETS
            )
            yield pb.TrackResponse(frame_result=idle)
        elif request.HasField("frame"):
            picture = decode(request.frame)
            results = {name: tracker.update(picture) for name, tracker in trackers.items()}
            while new_boxes:
                name, box = new_boxes.popitem()
                trackers[name] = Peer(sys.argv[1], Path(sys.argv[2]))
                results[name] = trackers[name].init(picture, (box.x, box.y, box.width, box.height))
            response = pb.TrackResponse()
            reply = response.frame_result
            reply.frame_id, reply.outcome = request.frame.frame_id, pb.FRAME_OUTCOME_TRACKED
            for name, result in results.items():
                box = reply.targets.add(target_id=name, occluded=result.occluded).box
                box.x, box.y, box.width, box.height = result.box
            yield response
        elif request.HasField("command"):
            new_boxes[request.command.target_id] = request.command.add.box
            yield pb.TrackResponse(command_result=pb.CommandResult())
        elif request.HasField("open"):
            yield pb.TrackResponse(opened=pb.Opened())


def main() -> None:
    cv2.setNumThreads(1)
    handler = grpc.stream_stream_rpc_method_handler(
        track, pb.TrackRequest.FromString, pb.TrackResponse.SerializeToString
    )
    server = grpc.server(
        ThreadPoolExecutor(_MAX_SESSIONS),
        [grpc.method_handlers_generic_handler("keepsight.v1.TrackingService", {"Track": handler})],
        options=[("grpc.max_receive_message_length", -1)],
    )
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    sys.stdin.read()
    server.stop(0)


if __name__ == "__main__":
    main()
