"""Brings a call to the worker that holds its session, and the answers back.

`Router` is the asking side and `Holder` the answering one. They talk through a `Switchboard`, even
when they are in the same worker.
"""
