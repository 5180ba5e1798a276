"""The progress bar, shown on standard error when that is a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

_REFRESHES_PER_SECOND = 4


@contextmanager
def progress_bar(total: int | None, wanted: bool = True) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each frame."""
    console = Console(stderr=True)
    with Progress(
        "{task.description}",
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=_REFRESHES_PER_SECOND,
        redirect_stdout=False,
        disable=not (wanted and console.is_terminal),
    ) as progress:
        task = progress.add_task("Starting (a first run compiles the tracker)", total=total)
        yield lambda: progress.update(task, advance=1, description="Tracking")
