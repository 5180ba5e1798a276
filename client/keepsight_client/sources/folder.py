"""A folder of images, read in natural order."""

from collections.abc import Iterator
from pathlib import Path

from natsort import natsorted, ns

from keepsight_client.errors import SourceError
from keepsight_client.frames import Frame
from keepsight_client.sources.base import DEFAULT_RATE, Source

_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp"}
# Where OTB and MOTChallenge keep a sequence's pictures.
_SEQUENCE_FOLDERS = ("img", "img1")


def _images_in(folder: Path) -> list[Path]:
    # Hidden files include the "._name.jpg" metadata that macOS leaves beside each picture.
    images = (
        path
        for path in folder.glob("*")
        if path.suffix.lower() in _SUFFIXES and not path.name.startswith(".") and path.is_file()
    )
    return natsorted(sorted(images), key=lambda path: path.stem, alg=ns.IGNORECASE)


class ImageFolder(Source):
    """Sends each file's bytes as they are."""

    def __init__(self, folder: Path, rate: float | None) -> None:
        self.name = str(folder)
        self.rate = rate or DEFAULT_RATE
        places = (*(folder / name for name in _SEQUENCE_FOLDERS), folder)
        paths = next(filter(None, map(_images_in, places)), None)
        if paths is None:
            raise SourceError(f"{folder} holds no JPEG, PNG, WebP or BMP images")
        self.frame_count = len(paths)
        self.files = paths
        self._unread = enumerate(paths)

    def __iter__(self) -> Iterator[Frame]:
        while (entry := next(self._unread, None)) is not None:
            index, path = entry
            try:
                data = path.read_bytes()
            except OSError as error:
                raise SourceError(f"cannot read {path}: {error.strerror}") from error
            yield Frame(data, time=index / self.rate)

    def describe(self, index: int) -> str:
        return f"frame {index} ({self.files[index].name})"

    def close(self) -> None:
        self._unread = enumerate(())
