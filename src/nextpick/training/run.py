"""What belongs to one run of training rather than to the model: seed, device, clock and progress."""

from __future__ import annotations

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

EVENTS_SAVED_PER_SECOND, ITEMS_SAVED_PER_SECOND = 7_000_000, 200_000  # on a slow laptop
CLOSING_SECONDS = 0.5  # to sync the folder and end the process

Progress = Callable[[str, float, str], None]  # stage, share done, a few words on how it is going


@dataclass
class Run:
    seed: int = 0
    device: str = "cpu"
    deadline: float = math.inf  # on the clock of `time.monotonic`
    progress: Progress = lambda stage, done, status: None
    interrupted: bool = False
    reserved: float = 0.0  # seconds before the deadline that later stages have claimed
    curve: list[dict[str, float]] = field(default_factory=list)  # seconds, epoch, loss and quality at each check
    targets: int = 0  # positions trained on
    seconds: float = 0.0  # spent on them, without validation

    @property
    def time_left(self) -> float:
        return 0.0 if self.interrupted else max(0.0, self.deadline - self.reserved - time.monotonic())

    def reserve(self, seconds: float) -> None:
        """Keep time back for work that must follow. Under a hopeless limit, half of what is left stays free."""
        self.reserved += min(seconds, self.time_left / 2)

    def allow_for_saving(self, events: int, items: int) -> None:
        self.deadline -= CLOSING_SECONDS + events / EVENTS_SAVED_PER_SECOND + items / ITEMS_SAVED_PER_SECOND

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Make the first Ctrl-C end training in good order. A second one aborts as usual."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return

        def interrupt(*_: object) -> None:
            self.interrupted = True
            signal.signal(signal.SIGINT, usual)

        usual = signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, usual)
