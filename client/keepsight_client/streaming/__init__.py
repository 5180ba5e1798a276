"""The rules of a session's stream, written once for both clients. Nothing here does I/O.

An operation that has to wait is a generator of `Steps`. It yields the longest time that it may
sleep, and the transport resumes it after that time, or as soon as the session's state changes.
"""
