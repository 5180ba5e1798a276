"""Supplies each step with a new batch of views, and with earlier ones to show again."""

from collections.abc import Iterator

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from training.batches import BATCH_VIEWS, Batch, Sampler

_KEPT_PER_REPLAYED = 1000
"""A batch is shown again about once in this many steps, by when it has been forgotten."""


class Feed(Dataset[Batch]):
    """A new batch depends on the seed and the step alone, so a resumed run draws the same."""

    def __init__(self, sampler: Sampler, seed: int, workers: int = 0, replayed: int = 0) -> None:
        self._sampler, self._seed, self._workers, self._replayed = sampler, seed, workers, replayed

    def __getitem__(self, step: int) -> Batch:
        return self._sampler.batch(np.random.default_rng((self._seed, step)))

    def batches(self, steps: range, device: torch.device) -> Iterator[Batch]:
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=steps,
            num_workers=self._workers,
            pin_memory=device.type == "cuda",
            # Forked workers share the gigabytes of pictures. Others would each get a copy.
            multiprocessing_context="fork" if self._workers else None,
        )
        slots = 1 + _KEPT_PER_REPLAYED * self._replayed
        kept: list[torch.Tensor] = []
        for count, batch in enumerate(loader):
            kept = kept or [part.new_empty((slots, *part.shape), device=device) for part in batch]
            for store, part in zip(kept, batch, strict=True):
                store[count % slots].copy_(part, non_blocking=True)
            shown = torch.randint(min(count + 1, slots), (1 + self._replayed,), device=device)
            shown[:1].fill_(count % slots)
            yield _joined(Batch(*(store.index_select(0, shown) for store in kept)))


def _joined(stacked: Batch) -> Batch:
    """One batch from a stack of them. Its questions must count views from the stack's start."""
    starts = BATCH_VIEWS * torch.arange(len(stacked.searched), device=stacked.searched.device)
    stacked.searched.add_(starts[:, None])
    stacked.templates.add_(starts[:, None, None])
    return Batch(*(part.flatten(0, 1) for part in stacked))
