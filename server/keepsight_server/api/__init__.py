"""The gRPC calls, and who may make them. All of it runs on the event loop."""
