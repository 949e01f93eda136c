"""Notes and progress."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from time import monotonic
from types import FrameType
from typing import TypeAlias

Progress: TypeAlias = bool | Callable[[float], object] | None

BAR_WIDTH = 30
# Work that is over sooner shows no bar, unless one is asked for.
QUIET_SECONDS = 0.5


class TrainerWarning(UserWarning):
    """A note on a table, a fit or a result: something that the command would print."""


def warn(notes: Iterable[str]) -> None:
    """Each warning points at the caller's own line."""
    for note in notes:
        level = 1
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_globals.get("__package__") == __package__:
            frame = frame.f_back
            level += 1
        warnings.warn(note, TrainerWarning, stacklevel=level)


class Bar:
    def __init__(self, delay: float) -> None:
        self.start = monotonic() + delay
        self.line = ""

    def __call__(self, share: float) -> None:
        line = f"Training [{'#' * int(share * BAR_WIDTH):{BAR_WIDTH}}] {share:4.0%}"
        if line != self.line and monotonic() >= self.start:
            self.line = line
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self.line:
            print(f"\r{' ' * len(self.line)}\r", end="", file=sys.stderr, flush=True)


def is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def showing(progress: Progress) -> Iterator[Callable[[float], object] | None]:
    """Gives the function to call with the share that is done."""
    if callable(progress):
        yield progress
        progress(1.0)
    elif progress or (progress is None and is_watched()):
        bar = Bar(0 if progress else QUIET_SECONDS)
        try:
            yield bar
        finally:
            bar.clear()
    else:
        yield None
