import grpc
import redis

from keepsight.v1 import tracking_pb2 as pb
from tests.support.servers import wait_until
from tests.support.stubs import START, WALK, overlap


def test_tracking_goes_on_while_the_store_is_down_and_then_catches_up(
    start_server, redis_server, dial
):
    server = start_server(store=redis_server.url)
    stays, leaves = dial(server).open("stays"), dial(server).open("leaves")
    redis_server.kill()
    for stream in (stays, leaves):
        added = stream.add("a", START)
        assert not (added.durable or added.HasField("error"))
        assert overlap(stream.walk(range(10))[-1], WALK.boxes[9]) > 0.6
    leaves.finish()
    assert server.metric("keepsight_store_up") == 0
    assert server.metric("keepsight_store_errors_total") > 0
    newcomer = dial(server)
    newcomer.send(open={})
    assert newcomer.failure().code() == grpc.StatusCode.UNAVAILABLE

    redis_server.start()  # empty
    with redis.Redis(host="127.0.0.1", port=redis_server.port) as store:
        for name in ("stays", "leaves"):
            key = f"keepsight:session:anonymous:{name}"
            wait_until(lambda key=key: store.hstrlen(key, "snapshot"))
    assert server.metric("keepsight_store_up") == 1
    assert stays.correct("a", START).durable
    resumed = dial(server).open("leaves", pb.OPEN_MODE_RESUME).opened
    assert (resumed.resume, len(resumed.targets)) == (pb.RESUME_EXACT, 1)
