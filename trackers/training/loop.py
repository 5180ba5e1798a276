"""The training loop, with checkpoints that a run resumes from."""

import time
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from training.batches import Batch, Sampler
from training.export import export
from training.losses import WEIGHTS, answers, losses
from training.model import Network
from training.optimiser import Optimiser

CHECKPOINT, WEIGHTS_FILE = "checkpoint.pt", "network.onnx"

_STEPS_PER_CHECKPOINT = 1000
_STEPS_PER_AVERAGE = 10
_AVERAGE_DECAY = 0.98


class Run:
    """Each step's batch depends on the seed and the step alone, so a resumed run is the same."""

    def __init__(self, folder: Path, seed: int, bfloat16: bool) -> None:
        torch.manual_seed(seed)
        self._folder, self._seed, self._bfloat16 = folder, seed, bfloat16
        self._network = Network().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._average = AveragedModel(
            self._network, multi_avg_fn=get_ema_multi_avg_fn(_AVERAGE_DECAY), use_buffers=True
        )
        self._optimiser = Optimiser(self._network)
        self._step = 0
        if (folder / CHECKPOINT).exists():
            saved = torch.load(folder / CHECKPOINT)
            self._network.load_state_dict(saved["network"])
            self._average.load_state_dict(saved["average"])
            self._optimiser.load_state_dict(saved["optimiser"])
            self._step = saved["step"]

    def train(self, sampler: Sampler, steps: int) -> None:
        while self._step < steps:
            count = min(_STEPS_PER_CHECKPOINT, steps - self._step)
            started, totals = time.monotonic(), Counter[str]()
            for _ in range(count):
                totals.update(self._advance(sampler, steps))
            self._save()
            means = "  ".join(f"{name} {total / count:.3f}" for name, total in totals.items())
            pace = (time.monotonic() - started) / count
            print(f"step {self._step} of {steps}  {means}  {pace:.3f} s a step", flush=True)

    def _advance(self, sampler: Sampler, steps: int) -> dict[str, float]:
        parts = self._losses(sampler.batch(np.random.default_rng((self._seed, self._step))))
        torch.stack([WEIGHTS[name] * part for name, part in parts.items()]).sum().backward()
        self._optimiser.step(self._step, steps)
        self._step += 1
        if self._step % _STEPS_PER_AVERAGE == 0:
            self._average.update_parameters(self._network)
        return {name: part.item() for name, part in parts.items()}

    def _losses(self, batch: Batch) -> dict[str, Tensor]:
        with torch.autocast("cpu", torch.bfloat16, enabled=self._bfloat16):
            maps, identity = answers(self._network, batch)
        return losses(maps, identity, batch)

    def _save(self) -> None:
        state = {
            "network": self._network.state_dict(),
            "average": self._average.state_dict(),
            "optimiser": self._optimiser.state_dict(),
            "step": self._step,
        }
        unfinished = (self._folder / CHECKPOINT).with_suffix(".part")
        torch.save(state, unfinished)
        unfinished.replace(self._folder / CHECKPOINT)
        export(self._average.module, self._folder / WEIGHTS_FILE)
