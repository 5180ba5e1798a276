"""One camera's frames, commands and targets, as plain Python.

Nothing here waits, does I/O or knows of gRPC and Protocol Buffers. Each class changes only its
own fields, and saves and restores its own state.
"""
