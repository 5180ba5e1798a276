"""Joins gRPC streams to sessions and to the store. All of it runs on the event loop."""
