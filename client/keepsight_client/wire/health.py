"""The messages of gRPC's standard health check, `grpc.health.v1`.

The package grpcio-health-checking has them too, but each of its releases needs a recent protobuf,
and the SDK has to install beside whichever protobuf a backend already uses.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

CHECK_METHOD = "/grpc.health.v1.Health/Check"

_SCHEMA = """
name: "grpc/health/v1/health.proto"
package: "grpc.health.v1"
syntax: "proto3"
message_type { name: "HealthCheckRequest" }
message_type {
  name: "HealthCheckResponse"
  field { name: "status" number: 1 type: TYPE_ENUM type_name: "ServingStatus" }
  enum_type {
    name: "ServingStatus"
    value { name: "UNKNOWN" number: 0 }
    value { name: "SERVING" number: 1 }
    value { name: "NOT_SERVING" number: 2 }
  }
}
"""

# A pool of their own keeps these names from clashing with that package, if it is loaded too.
_MESSAGES = message_factory.GetMessages(
    [text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto())],
    descriptor_pool.DescriptorPool(),
)
HealthCheckRequest: Any = _MESSAGES["grpc.health.v1.HealthCheckRequest"]
HealthCheckResponse: Any = _MESSAGES["grpc.health.v1.HealthCheckResponse"]
SERVING: int = HealthCheckResponse.SERVING
