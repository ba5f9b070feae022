"""A log that has been read: its histories, and the ids behind their indices."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from nextpick.data.catalogue import Catalogue
from nextpick.data.histories import Histories
from nextpick.data.id_map import IdMap
from nextpick.data.options import Thinning
from nextpick.data.report import Report
from nextpick.data.sessions import SessionRule
from nextpick.data.spilling import gathered, running_count
from nextpick.data.thinning import thin
from nextpick.data.vocabulary import UNKNOWN, Vocabulary
from nextpick.errors import InputError


@dataclass(frozen=True, eq=False)
class Log:
    """One history per user, then one per anonymous session. User `u` owns history `u`.

    `sessions` begins with the ids of the anonymous sessions, in the order of their histories. `histories.sessions`
    indexes it (-1: no session given), unless `session_rule` made them, and then they are only running numbers. It is
    None where each history is one session.
    """

    histories: Histories
    items: Vocabulary
    users: Vocabulary = field(default_factory=Vocabulary)
    sessions: Vocabulary = field(default_factory=Vocabulary)
    types: Vocabulary = field(default_factory=Vocabulary)
    sources: Vocabulary = field(default_factory=Vocabulary)
    catalogue: Catalogue | None = None
    id_map: IdMap | None = None
    session_rule: SessionRule | None = None
    thinning: dict[int, Thinning] = field(default_factory=dict)  # by source, or ALL_SOURCES
    seen_types: tuple[str, ...] = ()  # the types that make an item seen; all of them when empty
    reading: dict[str, Any] = field(default_factory=dict)  # the options that its updates are read with too
    report: Report = field(default_factory=Report)  # how it was read; not saved with a model

    def __repr__(self) -> str:
        return f"Log({', '.join(f'{count:,} {name}' for name, count in self.summary().items())})"

    @property
    def key(self) -> Literal["user", "session"]:
        """What to call the owner of a history."""
        return "user" if len(self.users) else "session"

    @property
    def n_anonymous(self) -> int:
        return len(self.histories) - len(self.users)

    @cached_property
    def anonymous(self) -> Vocabulary:
        """The ids of the sessions that belong to no user."""
        return Vocabulary(self.sessions.ids[: self.n_anonymous])

    @cached_property
    def owners(self) -> list[str]:
        """The id of each history."""
        return self.users.ids + self.anonymous.ids

    @property
    def notes(self) -> list[str]:
        """Short lines on how the log was understood."""
        return self.report.lines()

    def summary(self) -> dict[str, Any]:
        histories = self.histories
        counts = {"events": histories.n_events, "users": len(self.users), "items": len(self.items)}
        if histories.sessions is not None or self.n_anonymous:
            counts["sessions"] = len(histories.session_starts)
        if histories.thinned is not None:
            counts["thinned"] = int(histories.thinned.sum())
        return counts

    def sizes(self) -> dict[str, int]:
        """The sides of the table of owners and items, and its entries. An anonymous session counts as a user."""
        return {"events": self.histories.n_events, "items": len(self.items), "users": len(self.histories)}

    def item_id(self, id_: str) -> str:
        """The id that lists use for an item. In a mix, any source's own id stands for it as `source:id`."""
        return id_ if self.id_map is None or id_ in self.items else self.id_map.item(id_)

    def item_indices(self, ids: Iterable[str | int]) -> np.ndarray:
        texts = map(str, ids)
        return self.items.indices(texts if self.id_map is None else map(self.item_id, texts))

    def user_indices(self, ids: Iterable[str | int]) -> np.ndarray:
        return self.users.indices(map(str, ids))  # in a mix, `source:id` is the user's id

    def type_indices(self, names: Iterable[str]) -> np.ndarray:
        """Types are the same in any letter case."""
        return self.types.indices(name.strip().lower() for name in names).astype(np.int16)

    def counts_as_seen(self, histories: Histories) -> np.ndarray | None:
        """A mask of the events that make an item seen, or None for all. `histories.types` index this log's types."""
        if not self.seen_types:
            return None
        if histories.types is None:
            return np.zeros(histories.n_events, dtype=bool)
        wanted = self.type_indices(self.seen_types)
        return np.isin(histories.types, wanted[wanted != UNKNOWN])

    def check_learnable(self) -> None:
        """Refuse a log in which no item ever follows another."""
        histories = self.histories
        if not histories.n_events:
            raise InputError("Nothing to learn: the log has no events.")
        if histories.lengths.max() < 2:
            cause = f"there are {histories.n_events:,} events, and each {self.key} has only one"
            remedy = f"Check that --{self.key}-col names the {self.key}, or use a longer log."
        elif len(self.items) < 2:
            cause = f"all {histories.n_events:,} events are of one item, {self.items[0]!r}"
            remedy = "Check that --item-col names the item."
        else:
            return
        raise InputError(" ".join([f"Nothing to learn: {cause}.", *self.report.removals(), remedy]))

    def with_sessions(self, rule: SessionRule | None) -> Log:
        """The log with the rule's sessions in place of its own. Without a rule, or without times, it stays as it is."""
        if rule is None or self.histories.times is None:
            return self
        return self.with_session_starts(rule.opens(self.histories), rule)

    def with_session_starts(self, opens: np.ndarray, rule: SessionRule) -> Log:
        histories = replace(self.histories, sessions=running_count(opens))
        return replace(self, histories=histories, sessions=self.anonymous, session_rule=rule)

    def subset(self, keep: np.ndarray, *, keep_items: bool = False) -> Log:
        """The events under a mask as a log of their own: without emptied histories and items, and thinned afresh."""
        kept, n_users = self.histories.where(keep), len(self.users)
        rows = kept.lengths.nonzero()[0]
        users, anonymous = rows[rows < n_users], rows[rows >= n_users] - n_users
        items = (np.bincount(kept.items, minlength=len(self.items)) + keep_items).nonzero()[0]
        names, sessions = anonymous, kept.sessions
        if sessions is not None and self.session_rule is None:
            named = np.setdiff1d(sessions, np.append(anonymous, UNKNOWN))
            names = np.concatenate([anonymous, named])
            sessions = _renumbered(sessions, names, len(self.sessions))
        histories = replace(
            kept,
            offsets=np.append(kept.starts[rows], kept.n_events),
            items=_renumbered(kept.items, items, len(self.items)),
            sessions=sessions,
            users=owner_numbers(len(users), len(anonymous)),
            sources=None if kept.sources is None else kept.sources[rows],
        )
        return replace(
            self,
            histories=thin(histories, self.thinning),
            items=self.items.take(items),
            users=self.users.take(users),
            sessions=self.sessions.take(names),
        )


def owner_numbers(n_users: int, n_anonymous: int) -> np.ndarray | None:
    """`Histories.users` for a log's histories."""
    if not n_users:
        return None
    return np.concatenate([np.arange(n_users, dtype=np.int32), np.full(n_anonymous, UNKNOWN, dtype=np.int32)])


def _renumbered(values: np.ndarray, kept: np.ndarray, size: int) -> np.ndarray:
    numbers = np.full(size + 1, UNKNOWN, dtype=np.int32)  # the spare last entry maps UNKNOWN to itself
    numbers[kept] = np.arange(len(kept))
    return gathered(numbers, values)
