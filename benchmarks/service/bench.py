"""What the parts of the benchmark share: the footage, the size of the run, and the goals."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks.scenes import HEIGHTS, Scene, frames_of
from benchmarks.service.load import Camera
from keepsight_trackers.evaluation import find_clips


@dataclass
class Bench:
    clips: Path
    weights: Path
    scale: float
    earlier: Path | None = None
    goals: list[dict[str, str]] = field(default_factory=list)

    @cached_property
    def street(self) -> Scene:
        return Scene.busiest_in(find_clips(self.clips / "street/MOT16-09")[0])

    @cached_property
    def drone(self) -> Scene:
        return Scene.busiest_in(find_clips(self.clips / "moving/group2_2")[0])

    def scaled(self, frames: float) -> int:
        return max(2, round(frames * self.scale))

    def camera(
        self,
        frames: float,
        size: str = "1080p",
        encoding: str = "JPEG",
        targets: int = 1,
        person: int = 0,
        scene: Scene | None = None,
        **sending: Any,
    ) -> Camera:
        scene = scene or self.street
        boxes = scene.boxes(targets, HEIGHTS[size], person)
        return Camera(
            frames_of(scene, HEIGHTS[size], encoding), boxes, self.scaled(frames), **sending
        )

    def goal(self, measure: str, goal: str, measured: str, met: bool) -> None:
        row = {"measure": measure, "goal": goal, "measured": measured}
        self.goals.append(row | {"met": "yes" if met else "no"})
