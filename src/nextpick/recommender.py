"""The trained object: ids in, lists out."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from nextpick import explaining
from nextpick.answers import Pick, Reason, Recommendations
from nextpick.data import queries
from nextpick.data.histories import Histories, Prefixes
from nextpick.data.log import Log
from nextpick.data.options import ReadOptions
from nextpick.data.ragged import ItemLists, chunks
from nextpick.data.reading import read_events
from nextpick.data.vocabulary import UNKNOWN
from nextpick.errors import InputError
from nextpick.folder import Card, write_model
from nextpick.models.scorer import Scorer
from nextpick.ranking import Queries, Ranker, strangers_scores, tie_order
from nextpick.training import workers

if TYPE_CHECKING:
    import polars as pl

Seen = Literal["auto", "keep", "drop"]
Ids = Iterable[str | int] | str | int

LISTS_AT_ONCE = 8192
ROWS_AT_ONCE = 1_000_000
REASONS = 3


@dataclass(frozen=True, eq=False, repr=False)
class Recommender:
    scorer: Scorer
    log: Log  # every event that it has learned from
    card: Card
    device: str = "cpu"

    def __repr__(self) -> str:
        return f"Recommender({self.card.model!r}, {self.log!r})"

    def recommend(
        self,
        history: Any = None,
        k: int = 10,
        *,
        user: str | int | None = None,
        seen: Seen = "auto",
        allow: Ids | None = None,
        deny: Ids = (),
        category: Ids = (),
        new_visit: bool = False,
        explain: bool = False,
    ) -> Recommendations:
        """One list, for a history (ids, or events with times; oldest first) or for a user of the training log."""
        unknown: list[str] = []
        owner = None if user is None else queries.id_text(user)
        if history is None and owner is not None and owner in self.log.users:
            histories = self.log.histories.take(self.log.user_indices([owner]))
        else:
            events = queries.events_of(() if history is None else history)
            histories = queries.from_events(self.log, [events], None if owner is None else [owner])
            unknown = self.unknown(event.item for event in events) if (histories.items == UNKNOWN).any() else []
        prefix = self.prefixes(histories, new_visit)
        query = self.scorer.encode(prefix)
        best = self.ranker.top(query, checked_k(k), self.excluded(prefix, seen), self.allowed(allow, deny, category))
        picks = self.picks(best)[0]
        if explain and not query.blank[0]:
            picks = self._explained(picks, best.items, prefix, (histories.items != UNKNOWN).nonzero()[0])
        return Recommendations(picks, "popular" if query.blank[0] else "history", unknown)

    def recommend_batch(self, histories: Any = None, k: int = 10, **options: Any) -> pl.DataFrame:
        """A frame with a list for each history. `stream` has the arguments."""
        import polars as pl

        return pl.concat(self.stream(histories, k, **options))

    def stream(
        self,
        histories: Any = None,
        k: int = 10,
        *,
        seen: Seen = "auto",
        allow: Ids | None = None,
        deny: Ids = (),
        category: Ids = (),
        new_visit: bool = False,
        **reading: Any,
    ) -> Iterator[pl.DataFrame]:
        """Lists, a frame at a time, with the columns user or session, rank, item, score and perhaps title.

        `histories` is a log, a mapping from user to history, or a list of histories. None means the model's own.
        """
        import polars as pl

        key, owners, asked = self._asked(histories, reading)
        prefixes, allowed = self.prefixes(asked, new_visit), self.allowed(allow, deny, category)
        names, of_items = pl.Series(key, owners, pl.String), [pl.Series("item", self.log.items.ids, pl.String)]
        if (catalogue := self.log.catalogue) is not None:
            of_items.append(pl.Series("title", [catalogue.title(id_) for id_ in self.log.items], pl.String))
        for part in chunks(max(1, len(owners)), min(LISTS_AT_ONCE, max(1, ROWS_AT_ONCE // checked_k(k)))):
            some = prefixes[part]
            best = self.ranker.top(self.scorer.encode(some), k, self.excluded(some, seen), allowed)
            ranks = pl.Series("rank", np.arange(len(best.items)) - best.offsets[best.rows] + 1)
            item, *title = (column.gather(best.items) for column in of_items)
            yield pl.DataFrame([names[part].gather(best.rows), ranks, item, pl.Series("score", best.weights), *title])

    def similar(
        self, item: str | int, k: int = 10, *, allow: Ids | None = None, deny: Ids = (), category: Ids = ()
    ) -> Recommendations:
        """The items whose vectors are nearest by cosine. A model without vectors gives what follows the item."""
        index = self.log.item_indices([queries.id_text(item)])
        if index[0] == UNKNOWN:
            raise InputError(f"The model knows no item {item!r}. Ids are compared as text.")
        direction = self._directions(index)
        if not direction.size:
            denied = [*queries.id_texts(deny), item]
            return self.recommend([item], k, seen="keep", allow=allow, deny=denied, category=category)
        query, itself = Queries(direction, np.array([False])), ItemLists(np.array([0, 1]), index)
        best = self._likeness.top(query, checked_k(k), itself, self.allowed(allow, deny, category))
        return Recommendations(self.picks(best)[0])

    def save(self, folder: str | os.PathLike[str]) -> None:
        if workers.number() == 0:  # under torchrun, every process holds the same model
            write_model(folder, self.card, self.scorer.state(), self.log)

    def summary(self) -> dict[str, Any]:
        return {**self.log.summary(), **self.card.model_dump(exclude={"shape", "curve"})}

    # The steps of a list, for evaluation and the service, which keep what lies between them.

    def prefixes(self, histories: Histories, new_visit: bool | np.ndarray = False) -> Prefixes:
        """Whole histories, less the items that the model does not know."""
        known = histories.items != UNKNOWN
        return Prefixes.whole(histories if known.all() else histories.where(known), new_visit)

    def excluded(self, prefixes: Prefixes, seen: str = "auto") -> ItemLists | None:
        check_seen(seen)
        if (self.card.seen if seen == "auto" else seen) == "keep":
            return None
        if self.log.seen_types:
            prefixes = Prefixes.whole(prefixes.copied())  # so that the mask is no larger than these prefixes
        counted = self.log.counts_as_seen(prefixes.histories)
        return (prefixes if counted is None else prefixes.where(counted)).seen()

    def allowed(self, allow: Ids | None = None, deny: Ids = (), category: Ids = ()) -> np.ndarray | None:
        """A mask of the items that may be listed, or None for all."""
        masks = [] if self._available is None else [self._available]
        if allow is not None:
            masks.append(self._mask(allow))
        if denied := queries.id_texts(deny):
            masks.append(~self._mask(denied))
        if categories := queries.id_texts(category):
            if self.log.catalogue is None:
                raise InputError("The model has no catalogue, so it has no categories. Train it with --items.")
            masks.append(self._mask(self.log.catalogue.in_categories(categories)))
        return np.logical_and.reduce(masks) if masks else None

    def picks(self, lists: ItemLists) -> list[list[Pick]]:
        assert lists.weights is not None
        ids = [self.log.items[index] for index in lists.items.tolist()]
        flat = [Pick(id_, score, self.title(id_)) for id_, score in zip(ids, lists.weights.tolist(), strict=True)]
        return [flat[start:end] for start, end in zip(lists.offsets[:-1], lists.offsets[1:], strict=True)]

    def title(self, id_: str) -> str | None:
        return None if self.log.catalogue is None else self.log.catalogue.title(id_)

    def unknown(self, ids: Iterable[str]) -> list[str]:
        return [id_ for id_ in dict.fromkeys(ids) if self.log.item_id(id_) not in self.log.items]

    @cached_property
    def ranker(self) -> Ranker:
        strangers = strangers_scores(self.log.histories, len(self.log.items))
        return Ranker(self.scorer.rows, self.scorer.bias(), strangers, self._tie_order, self.device)

    @cached_property
    def _likeness(self) -> Ranker:
        zeros = np.zeros(len(self.log.items))
        return Ranker(self._directions, zeros, zeros, self._tie_order, self.device)

    def _directions(self, items: np.ndarray) -> np.ndarray:
        vectors = self.scorer.likeness(items)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)

    @cached_property
    def _tie_order(self) -> np.ndarray:
        return tie_order(self.log.items)

    @cached_property
    def _available(self) -> np.ndarray | None:
        catalogue = self.log.catalogue
        return ~self._mask(catalogue.unavailable) if catalogue is not None and catalogue.unavailable else None

    def _mask(self, ids: Ids) -> np.ndarray:
        mask = np.zeros(len(self.log.items) + 1, dtype=bool)  # unknown ids land on the spare last entry
        mask[self.log.item_indices(queries.id_texts(ids))] = True
        return mask[:-1]

    def _asked(self, histories: Any, reading: dict[str, Any]) -> tuple[str, list[str], Histories]:
        """What the owners are called, their ids, and their histories. Where there are users, only they get lists."""
        if isinstance(histories, Mapping):
            owners = queries.id_texts(histories)
            return "user", owners, queries.from_events(self.log, [*map(queries.events_of, histories.values())], owners)
        if isinstance(histories, list | tuple):
            asked = queries.from_events(self.log, [*map(queries.events_of, histories)])
            return "session", [str(number) for number in range(len(histories))], asked
        if histories is None:
            log, asked = self.log, self.log.histories
        else:
            log = read_events(histories, **ReadOptions.parse(reading).for_queries().given())
            asked = queries.from_log(self.log, log)
        if log.n_anonymous and len(log.users):
            return log.key, log.users.ids, asked.take(np.arange(len(log.users)))
        return log.key, log.owners, asked

    def _explained(self, picks: list[Pick], items: np.ndarray, prefix: Prefixes, positions: np.ndarray) -> list[Pick]:
        added = explaining.contributions(self.scorer, self.ranker, prefix, items)
        ids = [self.log.items[index] for index in prefix.histories.items[-len(added) :]]
        positions = positions[-len(added) :]

        def reasons(column: np.ndarray) -> list[Reason]:
            best = [event for event in np.argsort(-column, kind="stable")[:REASONS] if column[event] > 1e-4]
            return [Reason(ids[e], int(positions[e]), float(column[e]), self.title(ids[e])) for e in best]

        return [replace(pick, because=reasons(column)) for pick, column in zip(picks, added.T, strict=True)]


def check_seen(seen: str) -> None:
    if seen not in get_args(Seen):
        raise InputError(f"seen is auto, keep or drop, not {seen!r}.")


def checked_k(k: int) -> int:
    if isinstance(k, bool) or not isinstance(k, int | np.integer) or k < 1:
        raise InputError(f"k is the length of the list: a whole number from 1, not {k!r}.")
    return int(k)
