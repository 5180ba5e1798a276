"""Text files of numbers, as label files and result files are."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .errors import EvaluationError

_SEPARATOR = re.compile(r"\s*[,;]\s*|\s+")
_WORDS = {"": np.nan, "true": 1.0, "false": 0.0}


@dataclass(frozen=True)
class Table:
    """Rows of equal length, keyed by line number. `names` is empty when there is no header."""

    path: Path
    names: list[str]
    rows: dict[int, list[str]]

    @classmethod
    def read(cls, path: Path) -> "Table":
        """Reads cells set apart by commas, semicolons, tabs or spaces, and skips blank lines."""
        try:
            lines = path.read_text(encoding="utf-8-sig").splitlines()
        except UnicodeDecodeError as error:
            raise EvaluationError(f"{path} is not UTF-8 text; save it as UTF-8") from error
        rows = {
            number: [cell.strip('"').lower() for cell in _SEPARATOR.split(line.strip())]
            for number, line in enumerate(lines, 1)
            if line.strip()
        }
        first = next(iter(rows), None)
        if first is None:
            return cls(path, [], {})
        for number, cells in rows.items():
            if cells == ["nan"]:
                cells *= len(rows[first])
            if len(cells) != len(rows[first]):
                raise EvaluationError(
                    f"{path}: line {number} has {len(cells)} values, "
                    f"but line {first} has {len(rows[first])}"
                )
        while len(rows[first]) > 1 and not any(cells[-1] for cells in rows.values()):
            rows = {number: cells[:-1] for number, cells in rows.items()}  # a closing separator
        is_header = all(_number(cell) is None for cell in rows[first])
        return cls(path, rows.pop(first) if is_header else [], rows)

    @property
    def width(self) -> int:
        return len(next(iter(self.rows.values()), self.names))

    def column(self, index: int) -> NDArray[np.float64]:
        """One column's numbers. An empty cell is NaN."""
        values = []
        for line, cells in self.rows.items():
            value = _number(cells[index])
            if value is None:
                raise EvaluationError(f"{self.path}: line {line}: {cells[index]!r} is not a number")
            values.append(value)
        return np.array(values, np.float64)

    def numbers(self) -> NDArray[np.float64]:
        return np.column_stack([self.column(index) for index in range(self.width)])

    def boxes(self) -> NDArray[np.float64]:
        """The columns x, y, width and height: by name, or else as the only four."""
        for names in (("x", "y", "width", "height"), ("x", "y", "w", "h")):
            if set(names) <= set(self.names):
                return np.column_stack([self.column(self.names.index(name)) for name in names])
        if self.width != 4 or self.names:
            found = ", ".join(self.names) or f"{self.width} values a line"
            raise EvaluationError(f"{self.path}: expected x, y, width, height but found {found}")
        return self.numbers()


def _number(cell: str) -> float | None:
    try:
        return float(cell)
    except ValueError:
        return _WORDS.get(cell)
