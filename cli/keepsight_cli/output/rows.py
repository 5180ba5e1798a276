"""Writes results as CSV, JSON Lines or MOTChallenge rows."""

import csv
import itertools
import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from keepsight_cli.errors import CommandError, printable, report
from keepsight_client import Origin, Reply, State, Target

FORMATS = ("csv", "jsonl", "mot")
_FORMAT_OF_SUFFIX = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".txt": "mot"}
_COLUMNS = "frame,target,x,y,width,height,confidence,state,occluded,time,found_again"

# What a spreadsheet would run as a formula, or rewrite as a number or a date (007, 1e5, 3/4).
_NOT_READ_AS_TEXT = re.compile(r"\s*[=+\-@].*|(?!(0|[1-9]\d{0,10})$)[\d.][\d\s.,:/%eE+-]*")
# In the other states the box is only the last one known, which MOTChallenge would count as wrong.
_LOCATED = {State.TRACKING, State.PARTIALLY_OCCLUDED, State.OCCLUDED}


def format_of(path: Path | None) -> str:
    """The format that a file's name implies. Standard output gets CSV."""
    if path is None:
        return "csv"
    if path.suffix.lower() not in _FORMAT_OF_SUFFIX:
        raise CommandError(
            f"cannot tell the format of {path}: name it .csv, .jsonl or .txt, or give --format"
        )
    return _FORMAT_OF_SUFFIX[path.suffix.lower()]


class RowWriter:
    """One row per target and frame. An existing file is left alone until there is a row."""

    def __init__(
        self, path: Path | None, row_format: str, targets: list[str], with_origin: bool = False
    ) -> None:
        """`targets` are numbered by their place, and a detector's as they appear."""
        self._path = path
        self._format = row_format
        self._numbers = {target: number for number, target in enumerate(targets, 1)}
        self._taken = set(self._numbers.values())
        self._with_origin = with_origin
        self._file: TextIO | None = None

    def write(self, frame: int, reply: Reply) -> None:
        if not reply.targets:
            return
        file = self._file or self._open()
        for target_id in reply.targets:
            if target_id not in self._numbers:
                self._number(target_id)
        for target in sorted(reply.targets.values(), key=lambda target: self._numbers[target.id]):
            if self._format == "csv":
                row = _csv_row(self._record(frame, target, reply.time))
                csv.writer(file, lineterminator="\n").writerow(row)
            elif self._format == "jsonl":
                file.write(json.dumps(self._record(frame, target, reply.time)) + "\n")
            elif _has_mot_row(target):
                file.write(_mot_line(frame, self._numbers[target.id], target))
        # Whole frames reach the file as they come, for `tail -f` and in case we are killed.
        file.flush()

    def keep(self) -> None:
        """Replace an existing file even if there is no row."""
        if not self._file:
            self._open()

    def close(self) -> None:
        if self._file and self._path:
            self._file.close()

    def _number(self, target_id: str) -> None:
        """Takes the number that ends the id, which the video also shows, or the next free one."""
        ending = target_id.rpartition("-")[2]
        wanted = int(ending) if ending.isdecimal() else 1  # another program may add a target
        number = next(each for each in itertools.count(wanted) if each not in self._taken)
        self._numbers[target_id] = number
        self._taken.add(number)

    def _open(self) -> TextIO:
        self._file = self._path.open("w", encoding="utf-8") if self._path else sys.stdout
        if self._format == "csv":
            self._file.write(_COLUMNS + (",origin\n" if self._with_origin else "\n"))
        return self._file

    def _record(self, frame: int, target: Target, time: float | None) -> dict[str, object]:
        origin = {"origin": target.origin.name} if self._with_origin else {}
        return _record(frame, target, time) | origin


def print_watched(replies: Iterable[Reply], as_json: bool) -> None:
    """Print the rows of a session whose targets are not known in advance, as they come."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    if not as_json:
        print(f"{_COLUMNS},origin", flush=True)
    for reply in replies:
        if reply.missed:
            report(f"missed {reply.missed} frames before frame {reply.frame_id}")
        for target in reply.targets.values():
            record = _record(reply.frame_id, target, reply.time) | {"origin": target.origin.name}
            if as_json:
                print(json.dumps(record))
            else:
                writer.writerow(_csv_row(record))
        sys.stdout.flush()


def _record(frame: int, target: Target, time: float | None) -> dict[str, object]:
    return {
        "frame": frame,
        "target": target.id,
        **{name: round(value, 2) for name, value in target.box._asdict().items()},
        "confidence": round(target.confidence, 3),
        "state": target.state.name,
        "occluded": target.occluded,
        "time": None if time is None else round(time, 3),
        "found_again": target.found_again,
    }


def _csv_row(record: dict[str, object]) -> list[object]:
    name = printable(str(record["target"]))
    cells = record | {
        "target": f"'{name}" if _NOT_READ_AS_TEXT.fullmatch(name) else name,
        "occluded": str(record["occluded"]).lower(),
        "found_again": str(record["found_again"]).lower(),
    }
    return list(cells.values())


def _has_mot_row(target: Target) -> bool:
    """A detector's target that is not seen may be no object at all, so it is not predicted."""
    return target.state in _LOCATED if target.origin is Origin.CALLER else not target.occluded


def _mot_line(frame: int, number: int, target: Target) -> str:
    box = ",".join(f"{value:.2f}" for value in target.box)
    return f"{frame + 1},{number},{box},{target.confidence:.3f},-1,-1,-1\n"
