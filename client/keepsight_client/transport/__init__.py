"""The I/O: gRPC channels, and calls that run on threads or on asyncio."""
