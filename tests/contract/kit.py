"""What the contract tests know about models, and logs whose right answers are known.

Every name in the registry is tested. A new model is held to all of the contract unless a trait here excuses it.
"""

from functools import cache

import numpy as np
import polars as pl
import pytest

import nextpick
from nextpick import models

ORDERLESS = {"popular", "bpr"}  # they do not learn what follows what

SMALL = {"width": 32, "hidden": 32, "channels1": 16, "channels2": 16, "batch_size": 128}
PLAIN = {"horizon": 1, "dropout": 0, "item_dropout": 0}  # the very next item, learned in few steps
ODD_IDS = ["0", "007", "7", "NA", "null", "[PAD]", "9007199254740993", "é/1", "霸王别姬"]
MARKUP = ["<img src=x onerror=alert(1)>", "[red]x[/]", "'; drop table", "=1+1"]
ITEMS = [*ODD_IDS, *MARKUP, *(f"i{number}" for number in range(27))]
FOLLOWER = dict(zip(ITEMS, np.roll(ITEMS, -1).tolist(), strict=True))
LOYALTY = 0.8  # how often an item of the chain is followed by its follower


def settings_of(name):
    return models.find(name).Config.model_fields


def for_models(wanted=lambda name: True):
    return pytest.mark.parametrize("name", [name for name in models.MODELS if wanted(name)])


every_model = for_models()
ordered_models = for_models(lambda name: name not in ORDERLESS)
networks = for_models(lambda name: "learning_rate" in settings_of(name))


def small(name, **settings):
    """Small sizes and these settings, as far as the model has them."""
    return {key: value for key, value in (SMALL | PLAIN | settings).items() if key in settings_of(name)}


def frame(histories):
    """A log of users u0, u1 and so on, with a minute between events."""
    rows = [(f"u{user}", item) for user, history in enumerate(histories) for item in history]
    events = pl.DataFrame(rows, ["user", "item"], orient="row")
    return events.with_columns(time=1_700_000_000 + 60 * pl.int_range(pl.len()))


def walks(count, length, seed):
    """Histories from a Markov chain over ITEMS."""
    rng = np.random.default_rng(seed)
    histories = [[ITEMS[start]] for start in rng.integers(len(ITEMS), size=count)]
    for history in histories:
        while len(history) < length:
            history.append(FOLLOWER[history[-1]] if rng.random() < LOYALTY else ITEMS[rng.integers(len(ITEMS))])
    return histories


@cache
def chain_log():
    catalogue = pl.DataFrame({"item": ITEMS, "title": [f"On {id_}" for id_ in ITEMS], "category": ["even", "odd"] * 20})
    return nextpick.read_events(frame(walks(150, 14, seed=0)), items=catalogue)


@cache
def cycle_log():
    lengths = [*range(6, 13)] * 8 + [60] * 4
    return nextpick.read_events(frame([("abcd" * 16)[user % 4 :][:length] for user, length in enumerate(lengths)]))


@cache
def five_item_log():
    """Lengths of one, two and more than a window; repeats; and a user who has seen everything."""
    return nextpick.read_events(frame(["a", "ab", "aaba", "abcde" * 50, "edcba", "bce", "cda"]))


@cache
def trained(name, log, epochs=8):
    return nextpick.train(log(), name, settings=small(name, epochs=epochs), device="cpu")


def scores(answer):
    return {pick.item: pick.score for pick in answer}
