"""Reads labelled clips and stills into the small pictures that training views are made from."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from keepsight_trackers.box import Box
from keepsight_trackers.evaluation import Clip, EvaluationError
from keepsight_trackers.frame import MAX_SIDE, Frame
from keepsight_trackers.parts.arrays import Doubles, Pixels
from keepsight_trackers.parts.network.layout import GREY, crop_region
from keepsight_trackers.scene.camera import Camera
from training.masks import guessed_mask

_TILE_SPAN = 1.9
"""A tile is this many crops wide, which leaves room to shift and zoom the crop."""
_TILE_BOX_SIDE = 56
_TILES_PER_TARGET = 400
_TILES_PER_EMPTY_TILE = 4
_SMALLEST_STILL_SIDE = 14
_OUTLINE_POINTS = 48
_COLUMNS = "image", "object", "class", *Box._fields


@dataclass(frozen=True)
class Source:
    """A picture with one object in it."""

    picture: Pixels
    box: Box
    mask: Pixels | None = None
    foreground: Pixels | None = None
    visibility: float = 1.0
    time: float = 0.0
    others: Mapping[str, tuple[Box, float]] = field(default_factory=dict)
    """The box and visibility of each other labelled target, by name."""
    contour: Doubles | None = None


@dataclass
class Subject:
    """One object: a target of a clip, seen many times, or an object of a still, seen once."""

    name: str
    family: str
    """The clip, or the class of a still's object. Its members are the hardest to tell apart."""
    sources: list[Source] = field(default_factory=list)
    surroundings: list[Source] = field(default_factory=list)
    """Places in the same clip where the target is not."""


def pick[T](items: Sequence[T], random: np.random.Generator) -> T:
    return items[int(random.integers(len(items)))]


def read_clip(clip: Clip, random: np.random.Generator) -> list[Subject]:
    subjects = {truth.id: Subject(f"{clip}/{truth.id}", str(clip)) for truth in clip.targets}
    strides = {truth.id: -(-len(truth) // _TILES_PER_TARGET) for truth in clip.targets}
    for index, frame, camera, labels in _labelled_frames(clip):
        named = {subjects[key].name: label for key, label in labels.items()}
        for key, (box, _) in labels.items():
            if index % strides[key]:
                continue
            subject, time = subjects[key], index / clip.footage.fps
            subject.sources.append(_tile(frame, camera, box, time, subject.name, named))
            elsewhere = box.centred_on(random.random(2) * (frame.width, frame.height))
            apart = not crop_region(elsewhere).grown(1.3).shared_area(box)
            if apart and len(subject.sources) % _TILES_PER_EMPTY_TILE == 0:
                subject.surroundings.append(_tile(frame, camera, elsewhere, time, "", named))
    return [subject for subject in subjects.values() if subject.sources]


def read_stills(folder: Path, pool: Executor) -> list[Subject]:
    """Reads boxes.csv, with img/IMAGE.* and, where there is one, mask/IMAGE.png."""
    paths = {path.stem: path for path in (folder / "img").iterdir()}
    table = _read_boxes(folder / "boxes.csv")

    def read(image: str) -> list[Subject]:
        picture = cv2.imread(str(paths[image])) if image in paths else None
        if picture is None:
            raise EvaluationError(f"{folder / 'img'} has no readable picture called {image}")
        mask_path = folder / "mask" / f"{image}.png"
        labels = cv2.imread(str(mask_path), cv2.IMREAD_GRAYSCALE) if mask_path.exists() else None
        if labels is not None and labels.shape != picture.shape[:2]:
            raise EvaluationError(f"{mask_path} is not of the same size as its picture")
        subjects = []
        for number, kind, box in table[image]:
            if box.side >= _SMALLEST_STILL_SIDE:
                pixels = np.asarray(picture, np.uint8)
                mask = guessed_mask(pixels, box) if labels is None else labels == number
                subjects.append(Subject(f"{image}/{number}", kind, [_still(pixels, box, mask)]))
        return subjects

    return [subject for of_image in pool.map(read, table) for subject in of_image]


def _read_boxes(path: Path) -> dict[str, list[tuple[int, str, Box]]]:
    """The number, class and box of each object, by picture."""
    try:
        table = csv.reader(path.read_text(encoding="utf-8-sig").splitlines(), skipinitialspace=True)
    except UnicodeDecodeError as error:
        raise EvaluationError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    rows = [
        (table.line_num, [cell.strip() for cell in row]) for row in table if "".join(row).strip()
    ]
    header = [name.lower() for name in rows[0][1]] if rows else []
    if not set(_COLUMNS) <= set(header):
        raise EvaluationError(f"{path} needs the columns {','.join(_COLUMNS)} in its first line")
    objects: dict[str, list[tuple[int, str, Box]]] = defaultdict(list)
    for line, cells in rows[1:]:
        try:
            image, number, kind, *sides = map(
                dict(zip(header, cells, strict=True)).__getitem__, _COLUMNS
            )
            objects[image].append(
                (int(number), kind, Box.checked(map(float, sides), MAX_SIDE, MAX_SIDE))
            )
        except ValueError as error:
            raise EvaluationError(f"{path}: line {line}: cannot read {cells}: {error}") from error
    return objects


def _still(picture: Pixels, box: Box, mask: np.ndarray | None) -> Source:
    if mask is None or not mask.any():
        return Source(picture, box)
    alpha = mask.astype(np.uint8) * np.uint8(255)
    hull = cv2.convexHull(cv2.findNonZero(alpha)).reshape(-1, 2).astype(np.float64) + 0.5
    return Source(picture, box, alpha, contour=hull[:: -(-len(hull) // _OUTLINE_POINTS)])


def _labelled_frames(
    clip: Clip,
) -> Iterator[tuple[int, Frame, Camera, dict[str, tuple[Box, float]]]]:
    """Each frame with its labels, and a camera that has watched the clip as a tracker's would."""
    camera = Camera(watch_motion=True)
    graded = any(((t.visibility > 0) & (t.visibility < 1)).any() for t in clip.targets)
    last = max(truth.stop for truth in clip.targets)
    for index, pixels in zip(range(last), clip.footage.frames(), strict=False):
        frame = Frame.from_array(pixels)
        labels = {
            truth.id: (Box(*map(float, truth.boxes[row])), float(truth.visibility[row]))
            for truth in clip.targets
            if 0 <= (row := index - truth.start) < len(truth) and truth.boxes[row, 2:].min() >= 2
        }
        boxes = [box for box, _ in labels.values()]
        camera.observe(frame, 1 / clip.footage.fps, boxes)
        if not graded:
            labels = {key: (box, _uncovered(box, boxes, frame)) for key, (box, _) in labels.items()}
        yield index, frame, camera, labels


def _uncovered(box: Box, boxes: list[Box], frame: Frame) -> float:
    """Guesses visibility where it is not labelled: whoever stands lower is in front."""
    nearer = (other for other in boxes if other.y + other.height > box.y + box.height)
    covered = max((box.shared_area(other.grown(0.8, 1)) for other in nearer), default=0)
    return (1 - covered / box.area) * box.share_inside(frame.bounds)


def _tile(
    frame: Frame,
    camera: Camera,
    box: Box,
    time: float,
    name: str,
    labels: Mapping[str, tuple[Box, float]],
) -> Source:
    zoom = min(_TILE_BOX_SIDE / box.side, 1)
    x, y, width, height = crop_region(box).grown(_TILE_SPAN)
    size = round(width * zoom) + 1, round(height * zoom) + 1
    region = Box(round(x), round(y), size[0] / zoom, size[1] / zoom)

    def in_tile(box: Box) -> Box:
        return box.shifted(-region.x, -region.y).rescaled(zoom, zoom)

    left, top, across, down = in_tile(frame.bounds)
    inside = (
        slice(max(round(top), 0), max(round(top + down), 0)),
        slice(max(round(left), 0), max(round(left + across), 0)),
    )
    picture = np.full((size[1], size[0], 3), GREY, np.uint8)
    picture[inside] = frame.patch(region, size)[inside]
    others = {
        other: (in_tile(place), visibility)
        for other, (place, visibility) in labels.items()
        if other != name and place.shared_area(region)
    }
    visibility = labels[name][1] if name else 0.0
    foreground = camera.foreground(frame, region, size)
    return Source(picture, in_tile(box), None, foreground, visibility, time, others)
