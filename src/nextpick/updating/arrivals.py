"""What a service's store has for a model: its events, and what the model must forget."""

from __future__ import annotations

import os
from dataclasses import dataclass

import numpy as np
import polars as pl

from nextpick.data.frames import event_frames
from nextpick.data.histories import NO_TIME, Histories
from nextpick.data.log import Log, owner_numbers
from nextpick.data.ragged import offsets_of
from nextpick.data.vocabulary import UNKNOWN, Vocabulary
from nextpick.errors import InputError


@dataclass(frozen=True)
class Arrivals:
    log: Log | None = None
    erased: tuple[str, ...] = ()  # users of the model
    signed_in: tuple[int, ...] = ()  # the model's anonymous histories that have since become part of a user's
    erased_visits: tuple[int, ...] = ()  # the same, of a user who was then erased


def from_store(location: str | os.PathLike[str], held: Log) -> Arrivals:
    """`held` is the model's log."""
    try:
        from nextpick.serving.store import Store
    except ModuleNotFoundError as error:
        raise InputError(f"--db needs {error.name}: pip install 'nextpick[serve]'") from error

    with Store(location) as store:
        stored, ever_erased = store.read_events(), store.erased_among(held.users)
        erased_sessions = store.erased_sessions_among(held.owners[len(held.users) :])
    if types := [name.lower() for name in held.reading.get("event_type", ())]:
        stored = stored.filter(pl.col("type").str.strip_chars().str.to_lowercase().is_in(types).fill_null(True))
    stored = stored.sort("time", maintain_order=True).with_row_index()
    own = pl.concat([stored.clear(), *event_frames(held)], how="diagonal")
    of_users = pl.col("user").is_not_null()
    stored_of_users, own_of_users = stored.filter(of_users), own.filter(of_users)

    # An erased user may come back. If the store has all that the model has of them, that is their new history.
    unstored = _without(own_of_users, stored_of_users, "user", "item", "time")
    is_erased = pl.col("user").is_in(ever_erased)
    erased = unstored.filter(is_erased)["user"].unique().sort()

    # A site's own log and the service seldom give one event the same time. The service's import pairs them likewise.
    unlearned = _without(stored_of_users, own_of_users, "user", "item", "time")
    new = _without(unlearned, unstored.filter(~is_erased), "user", "item")
    retimed = unlearned.join(new, on="index", how="anti")
    stored = stored.join(retimed, on="index", how="anti", maintain_order="left")

    # The store moves a session's events to whoever signs in during it, and the model must not hold them twice.
    visits = own.filter(~of_users & pl.col("session").is_in(held.owners[len(held.users) :]))
    unmoved = _without(visits, stored_of_users, "session", "item", "time")
    moved = held.sessions.indices(visits.join(unmoved, on="session", how="anti")["session"].unique())
    lost = _without(visits.filter(pl.col("session").is_in(erased_sessions)), stored, "session", "item", "time")
    gone = held.sessions.indices(lost["session"].unique())
    signed_in, erased_visits = (tuple(len(held.users) + numbers) for numbers in (moved, gone))
    return Arrivals(_as_log(stored) if len(stored) else None, tuple(erased), signed_in, erased_visits)


def _without(events: pl.DataFrame, others: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """The events that are left when each of the others cancels the first that equals it in these columns."""
    left, right = (frame.with_columns(nth=pl.int_range(pl.len()).over(columns)) for frame in (events, others))
    return left.join(right, on=[*columns, "nth"], how="anti", nulls_equal=True, maintain_order="left")


def _as_log(events: pl.DataFrame) -> Log:
    """Not through `read_events`: the store has checked its rows, and may hold a user NA or an event without a time."""
    events = events.sort(pl.col("user").is_null(), pl.coalesce("user", "session"), maintain_order=True)
    anonymous = _distinct(events.filter(pl.col("user").is_null())["session"])
    users, sessions = _distinct(events["user"]), anonymous.extended(_distinct(events["session"]))
    items, type_names = _distinct(events["item"]), events["type"].str.strip_chars().str.to_lowercase()
    types, times = _distinct(type_names), events["time"].dt.epoch("us")
    of_user, of_session = _indices(events["user"], users), _indices(events["session"], sessions)
    histories = Histories(
        offsets_of(np.bincount(np.where(of_user == UNKNOWN, len(users) + of_session, of_user))),
        _indices(events["item"], items),
        times=times.fill_null(NO_TIME).to_numpy(writable=True) if times.count() else None,
        sessions=of_session if len(users) and len(sessions) else None,
        types=_indices(type_names, types).astype(np.int16) if len(types) else None,
        users=owner_numbers(len(users), len(anonymous)),
    )
    return Log(histories, items, users, sessions, types)


def _distinct(ids: pl.Series) -> Vocabulary:
    return Vocabulary(ids.drop_nulls().unique(maintain_order=True))


def _indices(ids: pl.Series, vocabulary: Vocabulary) -> np.ndarray:
    return ids.cast(pl.Enum(vocabulary.ids)).to_physical().cast(pl.Int32).fill_null(UNKNOWN).to_numpy(writable=True)
