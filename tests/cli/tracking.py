"""Reads what `keepsight track` writes about the drawn scene."""

import csv
import io

from tests.client.footage import is_on_target

BOX = "40,100,40,40"


def read_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def follows_the_target(rows):
    boxes = [[float(row[name]) for name in ("x", "y", "width", "height")] for row in rows]
    return all(is_on_target(box, int(row["frame"])) for box, row in zip(boxes, rows, strict=True))
