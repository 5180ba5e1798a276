"""Conversion between the SDK's types and the protocol's messages. Nothing here does I/O."""
