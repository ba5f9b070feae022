"""A profile is all that ranking needs to know about one history. The store keeps one for each owner."""

from __future__ import annotations

import json
import struct
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from nextpick.data import queries
from nextpick.data.histories import NO_TIME, Prefixes
from nextpick.data.queries import Event
from nextpick.data.ragged import ItemLists, offsets_of
from nextpick.data.vocabulary import UNKNOWN
from nextpick.ranking import Queries
from nextpick.recommender import Recommender

INDEX, NUMBER = np.dtype("<i4"), np.dtype("<f4")
_HEADER = struct.Struct("<q2?8I")  # the last event's time, two blanks, and the sizes of the parts that follow


class Query(NamedTuple):
    """One row of `Queries`, with its arrays as bytes: those are cheap to store, and to join into a batch."""

    blank: bool
    vector: bytes
    items: bytes
    weights: bytes


NO_QUERY = Query(True, b"", b"", b"")


class Profile(NamedTuple):
    last_time: int
    going_on: Query
    coming_back: Query  # NO_QUERY where the clock cannot open a new visit
    seen: bytes  # the items to leave out
    unknown: bytes  # as JSON

    def pack(self) -> bytes:
        parts = (*self.going_on[1:], *self.coming_back[1:], self.seen, self.unknown)
        return _HEADER.pack(self.last_time, self.going_on.blank, self.coming_back.blank, *map(len, parts)) + b"".join(
            parts
        )

    @classmethod
    def unpack(cls, packed: bytes) -> Profile:
        last_time, blank, blank_back, *sizes = _HEADER.unpack_from(packed)
        parts = [packed[start:end] for start, end in pairwise(accumulate(sizes, initial=_HEADER.size))]
        return cls(last_time, Query(blank, *parts[:3]), Query(blank_back, *parts[3:6]), *parts[6:])


def profiles_of(
    model: Recommender,
    histories: Sequence[Sequence[Event]],
    *,
    users: Sequence[str | None] | None = None,
    seen: str = "auto",
    new_visit: bool = False,
    both_visits: bool = False,
) -> list[Profile]:
    """One pass through the model for all. With `both_visits`, also the queries for when the owners come back."""
    asked, count = queries.from_events(model.log, histories, users), len(histories)
    prefixes = twice = model.prefixes(asked, new_visit)
    if both_visits:
        rows = np.tile(prefixes.rows, 2)
        twice = Prefixes(prefixes.histories, rows, prefixes.ends[rows], np.arange(2 * count) >= count)
    encoded = _split(model.scorer.encode(twice))
    excluded = model.excluded(prefixes, seen)
    left_out = [b""] * count if excluded is None else _pieces(excluded.items, excluded.offsets, INDEX)
    unknown = [b"[]"] * count
    for row in set(asked.rows[asked.items == UNKNOWN].tolist()):
        unknown[row] = json.dumps(model.unknown(event.item for event in histories[row])).encode()
    last_times = [max([event.time for event in history], default=NO_TIME) for history in histories]
    return [*map(Profile, last_times, encoded[:count], encoded[count:] or [NO_QUERY] * count, left_out, unknown)]


def joined(some: Sequence[Query]) -> Queries:
    blanks, vectors, items, weights = zip(*some, strict=True)
    sparse = item_lists(items, weights) if any(items) else None
    return Queries(
        _array(vectors, NUMBER).reshape(len(some), len(vectors[0]) // NUMBER.itemsize), np.array(blanks), sparse
    )


def item_lists(items: Sequence[bytes], weights: Sequence[bytes] | None = None) -> ItemLists:
    offsets = offsets_of(np.array([*map(len, items)]) // INDEX.itemsize)
    return ItemLists(offsets, _array(items, INDEX), None if weights is None else _array(weights, NUMBER))


def _split(encoded: Queries) -> list[Query]:
    items = weights = [b""] * len(encoded)
    if (sparse := encoded.sparse) is not None and sparse.weights is not None:
        items, weights = _pieces(sparse.items, sparse.offsets, INDEX), _pieces(sparse.weights, sparse.offsets, NUMBER)
    vectors = [vector.tobytes() for vector in encoded.vectors.astype(NUMBER, copy=False)]
    return [*map(Query, encoded.blank.tolist(), vectors, items, weights)]


def _pieces(values: np.ndarray, offsets: np.ndarray, dtype: np.dtype) -> list[bytes]:
    whole = values.astype(dtype, copy=False).tobytes()
    return [whole[start:end] for start, end in pairwise((offsets * dtype.itemsize).tolist())]


def _array(pieces: Sequence[bytes], dtype: np.dtype) -> np.ndarray:
    return np.frombuffer(bytearray().join(pieces), dtype)  # PyTorch wants memory that can be written to
