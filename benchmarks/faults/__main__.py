"""Runs the fault benchmark on loopback and prints its tables. Needs redis-server and haproxy."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.faults import memory, overload, restarts
from benchmarks.tables import print_table

PARTS = ("restarts", "memory", "overload")


def find_program(name: str) -> str:
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    return path or sys.exit(f"error: {name} is not installed")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--part", nargs="+", choices=PARTS, default=PARTS)
    for option, default, meaning in [
        ("--streams", 16, "cameras behind HAProxy"),
        ("--faults", 20, "rolling restarts, and as many kills"),
        ("--frames", 100_000, "frames over which memory is watched"),
        ("--cancelled", 2000, "sessions opened and cancelled meanwhile"),
        ("--sessions", 200, "open sessions under overload"),
        ("--seconds", 20, "length of the overload"),
    ]:
        parser.add_argument(option, type=int, default=default, help=f"{meaning} ({default})")
    size = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "restarts" in size.part:
            programs = find_program("redis-server"), find_program("haproxy")
            pairs = restarts.measure(folder / "restarts", *programs, size.streams, size.faults)
            print_table("Restarts and crashes", [cameras for cameras, _ in pairs])
            print_table("Watchers, commands and events", [others for _, others in pairs])
        if "memory" in size.part:
            print_table("Memory", memory.measure(folder / "memory", size.frames, size.cancelled))
        if "overload" in size.part:
            rows = overload.measure(folder / "overload", size.sessions, size.seconds)
            print_table("Overload", rows)


if __name__ == "__main__":
    main()
