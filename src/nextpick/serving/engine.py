"""One version of a model at work: profiles from the store or from posted histories, and lists from profiles."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import to_json

from nextpick.api import load_version
from nextpick.data.catalogue import Catalogue
from nextpick.data.histories import NO_TIME, time_order
from nextpick.data.queries import Event
from nextpick.data.vocabulary import UNKNOWN
from nextpick.recommender import Recommender
from nextpick.serving import profiles
from nextpick.serving.batching import Batcher, by_group, in_thread
from nextpick.serving.messages import Filters, Question, StoredQuestion
from nextpick.serving.profiles import INDEX, Profile, Query, profiles_of
from nextpick.serving.store import Standing, Store
from nextpick.serving.tables import USER

PROFILES_AT_ONCE = 256


class Order(NamedTuple):
    """One list to make."""

    query: Query
    excluded: bytes
    unknown: bytes
    k: int
    allowed: np.ndarray | None


class Engine:
    """A request keeps the engine that it began with, so a new model never meets an old one's query."""

    def __init__(self, folder: str | os.PathLike[str], store: Store) -> None:
        self.version, model = load_version(folder)
        self.store, self.model = store, _all_available(model)
        self._withdrawn = set(model.log.catalogue.unavailable if model.log.catalogue else ())
        self._items_revision = -1
        self.unavailable: frozenset[str] = frozenset()
        self._standing = Batcher(self._standings, waits=True)
        self._derived = Batcher(self._derive, waits=True)
        self._encoded, self._ranked = Batcher(self._encode, gathers=True), Batcher(self._rank)
        self._opening = cache(self._opening_of)
        self._mask = lru_cache(maxsize=64)(self._mask_of)
        self._stranger, trial = profiles_of(self.model, [[], [Event(model.log.items[0])]])
        self._rank([Order(trial.going_on, b"", b"[]", 1, None)])  # a model that cannot answer fails here

    async def stored_list(self, owner: str, asked: StoredQuestion) -> bytes:
        standing = await self._standing(owner)
        profile = self._stranger if standing is None else await self._profile(standing)
        if asked.explain and standing is not None:
            (history,), (user,) = await in_thread(self._histories, [standing.owner])
            return self._explained(history, asked, user=user, new_visit=self._has_come_back(profile))
        return await self._list(profile, self._query(profile), asked)

    async def posted_list(self, asked: Question) -> bytes:
        await self.refresh()
        if asked.explain:
            options = {"seen": asked.seen, "allow": asked.allow, "new_visit": asked.new_visit}
            return self._explained(_events(asked), asked, **options)
        profile = await self._encoded(asked)
        return await self._list(profile, profile.going_on, asked, asked.allow)

    async def user(self, user: str) -> dict[str, Any] | None:
        if (standing := await self._standing(USER + user)) is None:
            return None
        vector = profiles.joined([self._query(await self._profile(standing))]).vectors[0]
        events = (await in_thread(self.store.histories, [standing.owner]))[standing.owner]
        order = time_order(np.array([event.time for event in events], dtype=np.int64), np.zeros(len(events)))
        return {"user": user, "history": [events[place].item for place in order], "vector": vector.tolist()}

    async def similar(self, item: str, asked: Filters) -> dict[str, Any]:
        await self.refresh()
        return self.model.similar(item, asked.k, deny=self._denied(asked), category=asked.category).to_dict()

    async def refresh(self) -> None:
        """Learn of any change in availability, from whichever worker."""
        await self._standing(None)

    def derive_all(self) -> Iterator[int]:
        """Give every user a profile from this model, ahead of their next request. Yields how many are done."""
        after, done = "", 0
        while some := self.store.stale_users(self.version, after, PROFILES_AT_ONCE):
            self._derive(some)
            after, done = some[-1].owner, done + len(some)
            yield done

    def _standings(self, owners: list[str | None]) -> list[Standing | None]:
        asked = [owner for owner in owners if owner is not None]
        items_revision, standings = self.store.standings(asked)
        if items_revision != self._items_revision:
            changes = self.store.availability()
            withdrawn = {item for item in self._withdrawn if item not in changes}
            self.unavailable = frozenset(withdrawn | {item for item, available in changes.items() if not available})
            self._items_revision = items_revision
        found: dict[str | None, Standing | None] = dict(zip(asked, standings, strict=True))
        return [found.get(owner) for owner in owners]

    async def _profile(self, standing: Standing) -> Profile:
        if standing.model == self.version and standing.profile is not None:
            return Profile.unpack(standing.profile)
        return await self._derived(standing)

    def _derive(self, standings: list[Standing]) -> list[Profile]:
        """Events are read after their revision was. So a profile may be newer than its tag says, and never older."""
        latest = {standing.owner: standing for standing in standings}
        histories, users = self._histories(list(latest))
        derived = profiles_of(self.model, histories, users=users, both_visits=self.model.log.session_rule is not None)
        made = dict(zip(latest, derived, strict=True))
        self.store.save_profiles(
            row._replace(model=self.version, profile=made[key].pack()) for key, row in latest.items()
        )
        return [made[standing.owner] for standing in standings]

    def _histories(self, owners: list[str]) -> tuple[list[list[Event]], list[str | None]]:
        """Also each owner's name in the model, which selects a learned vector. An erased user has lost theirs."""
        users = [owner.removeprefix(USER) if owner.startswith(USER) else None for owner in owners]
        gone = self.store.erased_among(user for user in users if user and user in self.model.log.users)
        return list(self.store.histories(owners).values()), [None if user in gone else user for user in users]

    def _encode(self, questions: list[Question]) -> list[Profile]:
        """Histories with times go apart from those without, whose own sessions the session rule would replace."""
        histories = [*map(_events, questions)]
        timed = [any(event.time != NO_TIME for event in history) for history in histories]
        kinds = [(asked.seen, asked.new_visit, has_times) for asked, has_times in zip(questions, timed, strict=True)]
        return by_group(
            histories, kinds, lambda kind, some: profiles_of(self.model, some, seen=kind[0], new_visit=kind[1])
        )

    def _has_come_back(self, profile: Profile) -> bool:
        rule = self.model.log.session_rule
        return rule is not None and rule.opens_visit(profile.last_time, time.time_ns() // 1000)

    def _query(self, profile: Profile) -> Query:
        return profile.coming_back if self._has_come_back(profile) else profile.going_on

    async def _list(self, profile: Profile, query: Query, asked: Filters, allow: Sequence[str] | None = None) -> bytes:
        allowed, excluded = self._mask(self.unavailable, asked.category), profile.seen
        if allow is not None:
            chosen = self.model.allowed(allow)
            allowed = chosen if allowed is None or chosen is None else allowed & chosen
        if asked.deny:  # as part of the query's own exclusions, so that it shares a ranking with the others
            denied = self.model.log.item_indices(asked.deny)
            excluded += denied[denied != UNKNOWN].astype(INDEX).tobytes()
        return await self._ranked(Order(query, excluded, profile.unknown, asked.k, allowed))

    def _mask_of(self, unavailable: frozenset[str], categories: tuple[str, ...]) -> np.ndarray | None:
        return self.model.allowed(deny=unavailable, category=categories)

    def _rank(self, orders: list[Order]) -> list[bytes]:
        return by_group(orders, (id(order.allowed) for order in orders), self._rank_alike)

    def _rank_alike(self, _: int, orders: list[Order]) -> list[bytes]:
        queries, excluded, _unknown, ks, masks = zip(*orders, strict=True)
        left_out = profiles.item_lists(excluded) if any(excluded) else None
        best = self.model.ranker.top(profiles.joined(queries), max(ks), left_out, masks[0])
        assert best.weights is not None
        scores = to_json(best.weights.tolist())[1:-1].split(b",") if len(best.items) else []
        picks = [*map(bytes.__add__, map(self._opening, best.items.tolist()), scores)]
        offsets = best.offsets.tolist()
        return [
            _answer(picks[start : min(end, start + order.k)], order)
            for order, start, end in zip(orders, offsets, offsets[1:], strict=False)
        ]

    def _opening_of(self, index: int) -> bytes:
        """An item's JSON up to its score. Pasting these is several times faster than `Recommendations.to_dict`."""
        item = self.model.log.items[index]
        title = self.model.title(item)
        return to_json({"item": item} if title is None else {"item": item, "title": title})[:-1] + b',"score":'

    def _explained(self, history: list[Event], asked: StoredQuestion, **options: Any) -> bytes:
        options |= {"deny": self._denied(asked), "category": asked.category}
        return to_json(self.model.recommend(history, asked.k, explain=True, **options).to_dict())

    def _denied(self, asked: Filters) -> list[str]:
        return [*asked.deny, *self.unavailable]


def _answer(picks: list[bytes], order: Order) -> bytes:
    items, basis = b"},".join(picks) + b"}" * bool(picks), b"popular" if order.query.blank else b"history"
    return b'{"items":[%b],"basis":"%b","unknown":%b}' % (items, basis, order.unknown)


def _events(asked: Question) -> list[Event]:
    return [Event(e) if isinstance(e, str) else Event(e.item, e.time, e.type, e.session) for e in asked.history]


def _all_available(model: Recommender) -> Recommender:
    """The service applies availability itself, because it can bring back an item that the catalogue withdrew."""
    if (catalogue := model.log.catalogue) is None:
        return model
    columns = {name: cells for name, cells in catalogue.columns.items() if name != "available"}
    return replace(model, log=replace(model.log, catalogue=Catalogue(catalogue.ids, columns)))
