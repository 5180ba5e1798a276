"""Prints records for people or for programs."""

import dataclasses
import json
from collections.abc import Iterable, Sequence
from typing import Any

from keepsight_cli.errors import printable


def print_table(rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. No cell is cut short, so ids can be copied."""
    cells = [list(map(_text, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print_row(row, widths)


def print_row(cells: Iterable[object], widths: Iterable[int]) -> None:
    print("  ".join(map(str.ljust, map(_text, cells), widths, strict=True)).rstrip(), flush=True)


def box_cell(box: Iterable[float]) -> str:
    return ",".join(f"{value:.0f}" for value in box)


def print_json(records: Any) -> None:
    """Print the SDK's dataclasses, or lists of them."""
    print(json.dumps(records, default=dataclasses.asdict, indent=2))


def _text(cell: object) -> str:
    return printable("-" if cell is None else str(cell))
