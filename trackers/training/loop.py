"""The training loop, with checkpoints that a run resumes from."""

import time
from pathlib import Path

import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from training.batches import Batch
from training.export import export
from training.feed import Feed
from training.losses import WEIGHTS, Objective
from training.model import Network
from training.optimiser import Optimiser
from training.warm_start import load_exported

CHECKPOINT, WEIGHTS_FILE = "checkpoint.pt", "network.onnx"

_STEPS_PER_CHECKPOINT = 1000
_STEPS_PER_AVERAGE = 10
_AVERAGE_DECAY = 0.98


class Run:
    def __init__(self, folder: Path, seed: int, bfloat16: bool, pace: float = 1.0) -> None:
        torch.manual_seed(seed)
        self._folder = folder
        self._network = Network().to(memory_format=torch.channels_last)
        self._average = AveragedModel(
            self._network, multi_avg_fn=get_ema_multi_avg_fn(_AVERAGE_DECAY), use_buffers=True
        )
        self._objective = Objective(self._network, bfloat16)
        self._weights = torch.tensor(list(WEIGHTS.values()))
        self._optimiser = Optimiser(self._network, pace)
        self._step = 0
        if (folder / CHECKPOINT).exists():
            saved = torch.load(folder / CHECKPOINT)
            self._network.load_state_dict(saved["network"])
            self._average.load_state_dict(saved["average"])
            self._optimiser.load_state_dict(saved["optimiser"])
            self._step = saved["step"]

    def start_from(self, exported: Path, sample: Batch) -> None:
        """Does nothing to a run that has been resumed."""
        if self._step == 0:
            load_exported(self._network, exported, sample)
            self._average.update_parameters(self._network)

    def train(self, feed: Feed, steps: int) -> None:
        batches = feed.batches(range(self._step, steps))
        while self._step < steps:
            count, started = min(_STEPS_PER_CHECKPOINT, steps - self._step), time.monotonic()
            means = torch.stack([self._advance(next(batches), steps) for _ in range(count)]).mean(0)
            self._save()
            named = zip(WEIGHTS, means.tolist(), strict=True)
            report = "  ".join(f"{name} {mean:.3f}" for name, mean in named)
            pace = (time.monotonic() - started) / count
            print(f"step {self._step} of {steps}  {report}  {pace:.3f} s a step", flush=True)

    def _advance(self, batch: Batch, steps: int) -> Tensor:
        losses: Tensor = self._objective(batch)
        losses.backward(self._weights)
        self._optimiser.step(self._step, steps)
        self._step += 1
        if self._step % _STEPS_PER_AVERAGE == 0:
            self._average.update_parameters(self._network)
        return losses.detach()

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
