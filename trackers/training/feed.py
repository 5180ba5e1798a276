"""Draws each step's batch, ahead of time if there are worker processes to do it."""

from collections.abc import Iterator

import numpy as np
from torch.utils.data import DataLoader, Dataset

from training.batches import Batch, Sampler


class Feed(Dataset[Batch]):
    """A batch depends on the seed and the step alone, so a resumed run is the same."""

    def __init__(self, sampler: Sampler, seed: int, workers: int = 0) -> None:
        self._sampler, self._seed, self._workers = sampler, seed, workers

    def __getitem__(self, step: int) -> Batch:
        return self._sampler.batch(np.random.default_rng((self._seed, step)))

    def batches(self, steps: range) -> Iterator[Batch]:
        yield from DataLoader(
            self,
            batch_size=None,
            sampler=steps,
            num_workers=self._workers,
            # Forked workers share the gigabytes of pictures. Others would each get a copy.
            multiprocessing_context="fork" if self._workers else None,
        )
