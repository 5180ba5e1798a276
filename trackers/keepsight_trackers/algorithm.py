"""What an algorithm must do. Input checks, states, timeouts and saving are done for it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parameters import Parameters
from keepsight_trackers.result import State
from keepsight_trackers.runtime.snapshot import Stateful
from keepsight_trackers.scene.camera import Camera


class Sighting(NamedTuple):
    box: Box
    """Where the target is; when it is hidden, usually `Context.predicted`."""
    confidence: float
    """The chance that the box is on the target."""
    state: State = State.TRACKING
    """TRACKING, PARTIALLY_OCCLUDED or OCCLUDED. The other states follow from OCCLUDED."""
    doubtful: bool = False
    """With OCCLUDED: the box is on something that may be the target, and is to be followed."""
    learn: Callable[[], Box | None] | None = None
    """Is called once the sighting is known to stand, and may return a more exact box.

    It is not called if another target has a better claim to the object, or the frame is damaged.
    """


@dataclass(frozen=True)
class Context:
    """What is known of a target before its pixels are read."""

    previous: Box
    """The box given on the previous frame, kept to a sane size and near the frame."""
    predicted: Box
    """That box, moved on by the target's velocity and the camera's motion."""
    elapsed: float
    """Seconds since the previous frame."""
    unseen: float
    """Seconds for which the target has been hidden; 0 if it was seen on the previous frame."""
    camera: Camera
    neighbours: Sequence[Box]
    """Where the same camera's other visible targets are expected."""


class Algorithm[P: Parameters](Stateful, ABC):
    """Holds a target's appearance. Its position comes with each `Context`.

    A subclass's docstring is the summary that users see.
    """

    parameter_type: ClassVar[type[Parameters]]
    watches_camera: ClassVar[bool] = False
    """Whether `Context.camera` should measure camera motion and foreground."""
    detail: ClassVar[float] = 64
    """The side, in pixels, above which a target gains nothing from more resolution."""
    memory_bytes: ClassVar[int] = 2**20
    """About how much one target holds, which a server counts against its memory budget."""

    def __init__(self, parameters: P, frame: Frame, box: Box) -> None:
        """Subclasses learn the target from its first box."""
        self.parameters = parameters

    @abstractmethod
    def update(self, frame: Frame, context: Context) -> Sighting:
        """Finds the target in the next frame. Learning is best left to `Sighting.learn`."""

    def correct(self, frame: Frame, box: Box) -> None:
        """Called when the caller corrects the target's box. The next `Context` starts from it."""

    def identity_odds(self, frame: Frame, box: Box) -> float | None:
        """The log-odds, by look alone, that `box` is on the target; None if it cannot tell."""
        return None

    def learn_identity(self, frame: Frame, box: Box) -> None:
        """Called now and then with a detection that is surely of the target, and of it alone."""
