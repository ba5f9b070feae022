"""What ten times the events and items cost: to read, and for each epoch of the default model.

    python benchmarks/growth.py --events 5000000 --items 100000    # the smaller of the two generated logs

A machine's speed drifts by more than the effect that this looks for. So the two logs take turns, and medians count.
"""

from __future__ import annotations

import argparse
import json
import math
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

from prepare import generate, measured

FACTOR = 10
TARGETS_IN_A_TURN = 150_000


def reader(folder: Path) -> Callable[[], float]:
    """The seconds of a whole process that reads the log, cuts sessions and thins."""
    return lambda: measured("read and thin", folder)["seconds"]


def trainer(folder: Path) -> Callable[[], float]:
    """The seconds of an epoch, at the pace of one turn of the training loop."""
    from nextpick import models, read_events
    from nextpick.data.shape import Shape
    from nextpick.training.batches import Syllabus
    from nextpick.training.loop import Plan, fit
    from nextpick.training.run import Run

    log = read_events(folder / "log.csv")
    network = models.build("blend", {}, Shape.of(log.histories, len(log.items))).neural.network.train()
    syllabus, run = Syllabus(log.histories, network.layout), Run()

    def turn() -> float:
        targets, seconds = run.targets, run.seconds
        plan = Plan("", TARGETS_IN_A_TURN / syllabus.size, math.inf, network.config.learning_rate)
        fit(network, syllabus, plan, run)
        return syllabus.size * (run.seconds - seconds) / (run.targets - targets)

    return turn


def in_turns(job: str, small: Callable[[], float], large: Callable[[], float], rounds: int) -> None:
    smalls, larges = zip(*((round(small(), 1), round(large(), 1)) for _ in range(rounds)), strict=True)
    ratio = round(median(larges) / median(smalls), 1)
    print(json.dumps({"job": job, "small_s": smalls, "large_s": larges, "ratio": ratio}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--events", type=int, default=5_000_000)
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        folders = Path(small), Path(large)
        for folder, factor in zip(folders, (1, FACTOR), strict=True):
            generate(folder, factor * options.events, factor * options.items)
        in_turns("read", *map(reader, folders), options.rounds)
        in_turns("epoch", *map(trainer, folders), options.rounds)


if __name__ == "__main__":
    main()
