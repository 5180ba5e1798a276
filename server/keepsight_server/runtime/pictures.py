"""Runs the encoding of pictures on the worker's picture threads, within its memory budget."""

from functools import partial

from ..media.frames import Size
from ..media.pictures import FrameExcerpt, Picture, PictureEncoder
from .resources import WorkerResources


class PictureMaker:
    """For one picture at a time, of one session, in display order."""

    def __init__(self, resources: WorkerResources, principal: str) -> None:
        self._pool = resources.picture_pool
        self._budget = resources.memory
        self._principal = principal
        self._encoder = PictureEncoder(self._reserve)
        self._charged_bytes = 0
        self._busy = self._closed = False

    async def make(self, excerpt: FrameExcerpt, max_sizes: list[Size]) -> list[Picture]:
        """Raises a Refusal."""
        self._busy = True
        job = partial(self._encoder.encode, excerpt, max_sizes)
        return await self._pool.run(job, self._principal, on_done=self._settle)

    def close(self) -> None:
        self._closed = True
        if not self._busy:
            self._settle()

    def _reserve(self, size: int) -> bool:
        granted = self._budget.reserve(size)
        self._charged_bytes += size * granted
        return granted

    def _settle(self) -> None:
        self._busy = False
        if self._closed:
            self._encoder.release()
        change = self._encoder.memory_bytes - self._charged_bytes
        self._charged_bytes += change
        self._budget.charge(reserved=change)
