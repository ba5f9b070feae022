"""Write a large, seeded event log with skewed popularity and real sequential structure.

    python benchmarks/generate.py big.csv --events 50000000 --items 1000000

Each item has four successors, and an event follows one of them more often than not. Rows are in time order, so that
users are interleaved as in a real log.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator

import numpy as np
import polars as pl

from nextpick.data.ragged import offsets_of
from nextpick.data.writing import write_table

MEAN_HISTORY = 20
SKEW = 0.8  # the nth most popular item is drawn in proportion to n ** -SKEW
FOLLOWS = 0.6  # the share of events that follow from the one before
SUCCESSORS = 4
COMES_BACK = 0.15  # the share of events that open a new visit
START, SPAN = 1_700_000_000, 180 * 86_400
FRAME_ROWS = 1 << 21


def popular(rng: np.random.Generator, n_items: int, size: int | tuple[int, int]) -> np.ndarray:
    """Items under a power law, by inverting its distribution function."""
    top = (n_items + 1) ** (1 - SKEW) - 1
    return np.minimum((1 + top * rng.random(size)) ** (1 / (1 - SKEW)) - 1, n_items - 1).astype(np.int32)


def history_lengths(rng: np.random.Generator, n_events: int) -> np.ndarray:
    """Log-normal, longest first, and at least two."""
    weights = -np.sort(-rng.lognormal(size=max(1, n_events // MEAN_HISTORY)))
    return 2 + rng.multinomial(n_events - 2 * len(weights), weights / weights.sum())


def generate(n_events: int, n_items: int, seed: int = 0) -> Iterator[pl.DataFrame]:
    rng = np.random.default_rng(seed)
    successors = popular(rng, n_items, (n_items, SUCCESSORS))
    lengths = history_lengths(rng, n_events)
    starts = offsets_of(lengths)[:-1]
    items, times = np.empty(n_events, dtype=np.int32), np.empty(n_events, dtype=np.int64)
    items[starts], times[starts] = popular(rng, n_items, len(starts)), START + rng.integers(SPAN, size=len(starts))
    going = np.arange(len(starts))
    for step in range(1, lengths.max()):  # all users take each step together
        going = going[lengths[going] > step]
        events, n = starts[going] + step, len(going)
        followed = successors[items[events - 1], rng.integers(SUCCESSORS, size=n)]
        items[events] = np.where(rng.random(n) < FOLLOWS, followed, popular(rng, n_items, n))
        away = rng.exponential(SPAN / 4 / (1 + COMES_BACK * lengths[going]))
        times[events] = times[events - 1] + 1 + np.where(rng.random(n) < COMES_BACK, away, rng.exponential(60, n))

    users = rng.permutation(len(lengths)).astype(np.int32).repeat(lengths)
    item_ids, order = rng.permutation(n_items), times.argsort(kind="stable")
    for start in range(0, n_events, FRAME_ROWS):
        rows = order[start : start + FRAME_ROWS]
        yield pl.DataFrame({"user": users[rows], "item": item_ids[items[rows]], "time": times[rows]})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", help="a .csv, .parquet or .jsonl file")
    parser.add_argument("--events", type=int, default=5_000_000)
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    write_table(generate(arguments.events, arguments.items, arguments.seed), arguments.out)
