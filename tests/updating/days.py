"""Small logs that go on from day to day, and saved models of the first."""

from functools import cache

import polars as pl
from contract.kit import small

import nextpick

START, DAY = 1_700_000_000, 86_400


def day(number, histories, prefix="u"):
    """A log of users u0, u1 and so on, one after another, with a second between events."""
    rows = [(f"{prefix}{user}", item) for user, history in enumerate(histories) for item in history]
    events = pl.DataFrame(rows, ["user", "item"], orient="row")
    return events.with_columns(time=START + number * DAY + pl.int_range(pl.len()))


def rounds(cycle, users, length=8):
    """Each user goes round the cycle, from another place."""
    return [[cycle[(user + step) % len(cycle)] for step in range(length)] for user in range(users)]


FIRST = day(0, rounds("abcd", 60))


@cache
def _first_model(name):
    return nextpick.train(FIRST, name, settings=small(name, epochs=4), device="cpu")


def saved(name, folder):
    _first_model(name).save(folder)
    return folder


def update(folder, log=None, **options):
    return nextpick.update(folder, log, device="cpu", **options)


def listed(answer):
    return [pick.item for pick in answer]


def history(model, user):
    return [model.log.items[item] for item in model.log.histories.take(model.log.user_indices([user])).items]
