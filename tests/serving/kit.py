"""A small shop, and ways to talk to a service about it."""

import os
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

ODD_IDS = ["0", "007", "7", "NA", "null", "[PAD]", "9007199254740993", "é/1", "霸王别姬"]
MARKUP = "<img src=x onerror=\"document.title='hacked'\">"
ITEMS = [*ODD_IDS, MARKUP, *(f"i{number}" for number in range(20))]
WITHDRAWN = "i19"
START, HOUR = 1_700_000_000, 3600

trials = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "serving_trials.py")))


def events(users=40):
    """Each user walks along the items, in two visits of four events."""
    firsts = np.random.default_rng(0).integers(len(ITEMS), size=users)
    rows = [
        (f"u{user}", ITEMS[(first + step) % len(ITEMS)], START + user + step * 60 + step // 4 * 5 * HOUR)
        for user, first in enumerate(firsts)
        for step in range(8)
    ]
    return pl.DataFrame(rows, ["user", "item", "time"], orient="row")


def catalogue():
    return pl.DataFrame(
        {
            "item": ITEMS,
            "title": [f"Film {item}" for item in ITEMS],
            "category": ["even", "odd"] * (len(ITEMS) // 2),
            "available": [item != WITHDRAWN for item in ITEMS],
        }
    )


def program(name, folders=()):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))
    if found is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")
    return found


def ok(response):
    assert response.is_success, response.text
    return response.json() if response.content else None


def post(client, *events):
    return ok(client.post("/v1/events", json={"events": list(events)}))


def history(client, user):
    return ok(client.get(f"/v1/users/{user}"))["history"]


def listed(client, user, **parameters):
    return ok(client.get(f"/v1/users/{user}/recommendations", params=parameters))


def ids(answer):
    return [pick["item"] for pick in answer["items"]]


def assert_same(answer, offline):
    """Scores may differ in the last bits, because a batch's size changes the order of sums."""
    expected = offline.to_dict()
    for pick in expected["items"]:
        pick["score"] = pytest.approx(pick["score"], rel=1e-4, abs=1e-5)
    assert answer == expected
