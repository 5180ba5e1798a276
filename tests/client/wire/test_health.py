import pytest
from grpc_health.v1 import health_pb2

from keepsight_client.wire import calls


@pytest.mark.parametrize("status", health_pb2.HealthCheckResponse.ServingStatus.keys())
def test_only_the_standard_reply_serving_counts_as_healthy(status):
    check = calls.check_health()
    _, request = next(check)
    with pytest.raises(StopIteration) as finished:
        check.send(health_pb2.HealthCheckResponse(status=status).SerializeToString())

    assert health_pb2.HealthCheckRequest.FromString(request).service == ""
    assert finished.value.value is (status == "SERVING")
