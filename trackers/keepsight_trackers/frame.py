"""A picture that yields any region at any scale, and converts only what is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import cast

import cv2
import numpy as np

from keepsight_trackers.box import Box
from keepsight_trackers.errors import InvalidFrameError
from keepsight_trackers.parts.arrays import Doubles, Floats, Pixels

MAX_SIDE = 16384
"""The longest side of a frame, in pixels."""

_Affine = tuple[int, int, int, int, int, int]

# By EXIF code: from a point of the viewed picture to the stored one, both in the unit square.
_TO_STORED: dict[int, _Affine] = {
    1: (1, 0, 0, 0, 1, 0),
    2: (-1, 0, 1, 0, 1, 0),
    3: (-1, 0, 1, 0, -1, 1),
    4: (1, 0, 0, 0, -1, 1),
    5: (0, 1, 0, 1, 0, 0),
    6: (0, 1, 0, -1, 0, 1),
    7: (0, -1, 1, -1, 0, 1),
    8: (0, -1, 1, 1, 0, 0),
}
_AFTER_QUARTER_TURN = {1: 6, 6: 3, 3: 8, 8: 1, 2: 7, 7: 4, 4: 5, 5: 2}
_RGB_TO_BGR = np.array([[0, 0, 1, 0], [0, 1, 0, 0], [1, 0, 0, 0]], np.float32)
_MOST_PIXELS_AT_ONCE = 21_000
"""OpenCV shares a larger warp among its threads, which then spin."""
BGR_TO_GREY = np.array([0.114, 0.587, 0.299])
_BILINEAR_FROM_PATCH = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


@dataclass(frozen=True, eq=False)
class Frame:
    """Coordinates are full-size pixels as a viewer shows them, however the planes are stored."""

    planes: tuple[Pixels, ...]
    width: int
    height: int
    orientation: int = 1
    to_bgr: Floats | None = None
    damaged: bool = False
    """Parts of the picture may be wrong, so it is tracked with caution and not learned from."""

    @classmethod
    def from_array(
        cls,
        pixels: Pixels,
        *,
        rgb: bool = False,
        size: tuple[int, int] | None = None,
        orientation: int = 1,
    ) -> Frame:
        """Wraps a BGR, RGB or grey array. `size` is the full one, if it was decoded smaller."""
        plane = _checked_plane(pixels)
        to_bgr = _RGB_TO_BGR if rgb and plane.ndim == 3 else None
        return cls((plane,), *_viewed_size(plane, size, orientation), orientation, to_bgr)

    @classmethod
    def from_yuv(
        cls,
        luma: Pixels,
        chroma: Sequence[Pixels],
        *,
        full_range: bool = False,
        bt709: bool = False,
        size: tuple[int, int] | None = None,
        orientation: int = 1,
    ) -> Frame:
        """Wraps 8-bit planes: `chroma` is (u, v), or one two-channel plane for NV12."""
        width, height = _viewed_size(luma, size, orientation)
        return cls((luma, *chroma), width, height, orientation, _yuv_to_bgr(full_range, bt709))

    @cached_property
    def bounds(self) -> Box:
        return Box(0.0, 0.0, float(self.width), float(self.height))

    def as_damaged(self) -> Frame:
        return replace(self, damaged=True)

    def in_grey(self) -> Frame:
        """The picture with its colours taken out."""
        if len(self.planes) == 1 and self.planes[0].ndim == 2:
            return self
        to_bgr = np.eye(3, 4) if self.to_bgr is None else self.to_bgr
        return replace(self, to_bgr=np.tile(BGR_TO_GREY @ to_bgr, (3, 1)).astype(np.float32))

    def turned(self, quarter_turns: int) -> Frame:
        """The picture turned clockwise."""
        frame = self
        for _ in range(quarter_turns % 4):
            orientation = _AFTER_QUARTER_TURN[frame.orientation]
            frame = replace(frame, width=frame.height, height=frame.width, orientation=orientation)
        return frame

    def resized(self, width: int, height: int) -> Frame:
        """The same pixels under the coordinates of another resolution."""
        return replace(self, width=width, height=height)

    def shades(self) -> Pixels:
        """An upright view of the stored luma or green, for what needs neither colour nor gain."""
        plane = self.planes[0] if self.planes[0].ndim == 2 else self.planes[0][..., 1]
        p, q, _, s, t, _ = _TO_STORED[self.orientation]
        return plane[::t, ::p] if p else plane[::s, ::q].T

    def patch(self, region: Box, size: tuple[int, int], *, grey: bool = False) -> Pixels:
        """The region resampled to `size` (width, height), in BGR or grey. Edges repeat outward."""
        x, y, width, height = region
        return self.warp((width / size[0], 0, x, 0, height / size[1], y), size, grey=grey)

    def warp(
        self, to_frame: Sequence[float], size: tuple[int, int], *, grey: bool = False
    ) -> Pixels:
        """Like `patch`, through an affine map (two rows of three) from patch to frame corners."""
        width, height = size
        rows = max(_MOST_PIXELS_AT_ONCE // width, 1)
        if height <= rows:
            return self._strip(to_frame, size, grey)
        a, b, c, d, e, f = to_frame
        strips = [
            self._strip(
                (a, b, c + b * top, d, e, f + e * top), (width, min(rows, height - top)), grey
            )
            for top in range(0, height, rows)
        ]
        return np.concatenate(strips)

    def _strip(self, to_frame: Sequence[float], size: tuple[int, int], grey: bool) -> Pixels:
        if grey and len(self.planes) > 1 and self.to_bgr is not None:
            luma = self._sample(self.planes[0], to_frame, size)
            gain = round(float(self.to_bgr[0, 0]), 6)
            return cast(
                Pixels, cv2.addWeighted(luma, gain, luma, 0, 0 if gain == 1 else -16 * gain)
            )
        samples = [self._sample(plane, to_frame, size) for plane in self.planes]
        patch = samples[0] if len(samples) == 1 else cv2.merge(samples)
        if self.to_bgr is not None:
            patch = cv2.transform(patch, self.to_bgr)
        if grey != (patch.ndim == 2):
            patch = cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY if grey else cv2.COLOR_GRAY2BGR)
        return cast(Pixels, patch)

    def _sample(self, plane: Pixels, to_frame: Sequence[float], size: tuple[int, int]) -> Pixels:
        to_plane = self._to_plane(plane, to_frame)
        sample = cv2.warpAffine(
            plane, to_plane, size, None, _BILINEAR_FROM_PATCH, cv2.BORDER_REPLICATE
        )
        return cast(Pixels, sample)

    def _to_plane(self, plane: Pixels, to_frame: Sequence[float]) -> Doubles:
        a, b, c, d, e, f = to_frame
        of_x, of_y, r, down_of_x, down_of_y, u = _TO_STORED[self.orientation]
        rows, columns = plane.shape[:2]
        p, q = of_x * columns / self.width, of_y * columns / self.height
        s, t = down_of_x * rows / self.width, down_of_y * rows / self.height
        xx, xy, yx, yy = p * a + q * d, p * b + q * e, s * a + t * d, s * b + t * e
        # OpenCV counts from pixel centres, and boxes from pixel corners.
        x = p * c + q * f + r * columns + (xx + xy - 1) / 2
        y = s * c + t * f + u * rows + (yx + yy - 1) / 2
        return np.array(((xx, xy, x), (yx, yy, y)))


def as_frame(picture: Frame | Pixels) -> Frame:
    return picture if isinstance(picture, Frame) else Frame.from_array(picture)


def _checked_plane(pixels: Pixels) -> Pixels:
    if not isinstance(pixels, np.ndarray):
        raise InvalidFrameError(f"a frame is a NumPy array, not {type(pixels).__name__}")
    if pixels.dtype != np.uint8:
        raise InvalidFrameError(f"a frame holds uint8 values from 0 to 255, not {pixels.dtype}")
    if pixels.ndim == 3 and pixels.shape[2] in (1, 4):
        pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels[..., :3]
    if pixels.shape[2:] not in ((), (3,)) or pixels.ndim < 2 or pixels.size == 0:
        raise InvalidFrameError(
            f"a frame's shape is (height, width) or (height, width, 3), not {pixels.shape}"
        )
    if max(pixels.shape) > MAX_SIDE:
        raise InvalidFrameError(f"a frame's sides are at most {MAX_SIDE}, not {pixels.shape}")
    # OpenCV reads padded rows in place, but would copy any other view on every patch.
    in_place = pixels[0].flags.c_contiguous and pixels.strides[0] >= pixels[0].nbytes
    return pixels if in_place else np.ascontiguousarray(pixels)


def _viewed_size(plane: Pixels, size: tuple[int, int] | None, orientation: int) -> tuple[int, int]:
    if orientation not in _TO_STORED:
        raise InvalidFrameError(f"an orientation is an EXIF code from 1 to 8, not {orientation}")
    width, height = size or (plane.shape[1], plane.shape[0])
    return (height, width) if orientation >= 5 else (width, height)


@cache
def _yuv_to_bgr(full_range: bool, bt709: bool) -> Floats:
    red, blue = (0.2126, 0.0722) if bt709 else (0.299, 0.114)
    green = 1 - red - blue
    mix = np.array(
        [
            [1, 2 * (1 - blue), 0],
            [1, -2 * blue * (1 - blue) / green, -2 * red * (1 - red) / green],
            [1, 0, 2 * (1 - red)],
        ]
    )
    if not full_range:
        mix *= [255 / 219, 255 / 224, 255 / 224]
    offset = -mix @ [0 if full_range else 16, 128, 128]
    return np.column_stack([mix, offset]).astype(np.float32)
