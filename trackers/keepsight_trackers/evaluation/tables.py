"""Text files of numbers, as label files and result files are."""

import csv
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .errors import EvaluationError

_SEPARATOR = re.compile(r"\s*[,;]\s*|\s+")
_SEPARATOR_BUT_BARE_COMMA = re.compile(r"\s*;\s*|\s*,\s+|\s+,\s*|\s+")
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+(e[+-]?\d+)?")
_THOUSANDS_COMMA = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_FEWEST_COLUMNS = 4  # a box
_WORDS = {"": np.nan, "true": 1.0, "false": 0.0}


@dataclass(frozen=True)
class Table:
    """Rows of equal length, keyed by line number. `names` is empty when there is no header."""

    path: Path
    names: list[str]
    rows: dict[int, list[str]]

    @classmethod
    def read(cls, path: Path) -> Table:
        """Reads cells set apart by commas, semicolons, tabs or spaces, and skips blank lines.

        Numbers may have decimal commas, where those cannot be taken for anything else.
        """
        try:
            lines = path.read_text(encoding="utf-8-sig").splitlines()
        except UnicodeDecodeError as error:
            raise EvaluationError(f"{path} is not UTF-8 text; save it as UTF-8") from error
        rows = {
            number: _cells(line.strip().lower())
            for number, line in enumerate(lines, 1)
            if line.strip() and not line.startswith("sep=")  # Excel's note of the separator
        }
        _check_commas_are_decimal(path, rows)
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
                    + _advice_on_commas(lines[number - 1] + lines[first - 1])
                )
        width = len(rows[first])
        while width > 1 and not any(cells[width - 1] for cells in rows.values()):
            width -= 1  # a closing separator
        rows = {number: cells[:width] for number, cells in rows.items()}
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


def _cells(line: str) -> list[str]:
    cells = _SEPARATOR_BUT_BARE_COMMA.split(line)
    if len(cells) < _FEWEST_COLUMNS or any(cell.count(",") > 1 for cell in cells):
        cells = _SEPARATOR.split(line)
        if any(cell.count('"') == 1 for cell in cells):  # a comma within quotes
            with suppress(csv.Error):
                cells = next(csv.reader([line], skipinitialspace=True))
    return [cell.strip('"') for cell in cells]


def _check_commas_are_decimal(path: Path, rows: dict[int, list[str]]) -> None:
    """1,200 is decimal only if another number in the file, such as 1,25, shows that it is."""
    found = [
        (line, cell)
        for line, cells in rows.items()
        for cell in cells
        if "," in cell and _DECIMAL_COMMA.fullmatch(cell)
    ]
    if found and all(_THOUSANDS_COMMA.fullmatch(cell) for _, cell in found):
        line, cell = found[0]
        raise EvaluationError(
            f"{path}: line {line}: {cell!r} may have a decimal comma or a thousands separator; "
            "save the file with decimal points and no thousands separators"
        )


def _advice_on_commas(text: str) -> str:
    return "; decimal commas need semicolons or tabs between values" if "," in text else ""


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell)
    except ValueError:
        return _WORDS.get(cell)
