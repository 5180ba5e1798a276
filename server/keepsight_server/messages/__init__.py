"""Converts the session's plain types to and from Protocol Buffers.

The stored formats embed the protocol's messages, so the API and the runtime share this package.
"""
