"""Write what the current format version stores, for later releases to open: python tests/formats/write.py FOLDER.

Run it once for each new version, into a new folder. The folders of released versions never change.
"""

import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import polars as pl
from fastapi.testclient import TestClient

import nextpick
from nextpick.serving.app import create_app
from nextpick.serving.service import Service
from nextpick.serving.store import Store

TINY = {"width": 4, "hidden": 4, "window": 4, "channels1": 2, "channels2": 2, "horizontal": 2, "epochs": 5}
HISTORY = [{"item": "3", "time": 1_700_000_000}, {"item": "4", "time": 1_700_000_060}]
USERS = ["u0", "u1", "newcomer"]


def model_answers(model):
    asked = {"history": HISTORY}, {"user": "u2"}, {"user": "u2", "new_visit": True}, {}
    return [model.recommend(k=3, **arguments).to_dict() for arguments in asked]


def client_of(folder, create=False):
    service = Service(folder / "blend", Store(folder / "store.db", create=create))
    return TestClient(create_app(service, None), base_url="http://127.0.0.1:8000")


def store_answers(client):
    paths = [f"/v1/users/{user}{tail}" for user in USERS for tail in ("", "/recommendations?k=3")]
    return [client.get(path).json() for path in paths]


def write(folder):
    rows = [
        (f"u{user}", str((user + step) % 12), 1_700_000_000 + user + 60 * step + 9000 * (step // 3))
        for user in range(24)
        for step in range(6)
    ]
    events = pl.DataFrame(rows, ["user", "item", "time"], orient="row")
    items = pl.DataFrame({"item": range(12), "title": [f"Film {n}" for n in range(12)], "genres": ["A", "B"] * 6})
    answers = {}
    for name in nextpick.models.MODELS:
        settings = {key: TINY[key] for key in nextpick.models.find(name).Config.model_fields if key in TINY}
        model = nextpick.train(events, name, items=items, settings=settings, session_gap="30m", device="cpu")
        model.save(folder / name)
        answers[name] = model_answers(model)
    with client_of(folder, create=True) as client:
        client.post("/v1/events", json={"events": [{"user": "newcomer", **event} for event in HISTORY]})
        client.delete("/v1/users/u1")
        client.put("/v1/items/7", json={"available": False})
        answers["store"] = store_answers(client)
    with closing(sqlite3.connect(folder / "store.db")) as database:
        database.executescript("PRAGMA wal_checkpoint(TRUNCATE); VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    for leftover in [*folder.glob("store.db?*"), *folder.glob("*/.lock")]:
        leftover.unlink()
    (folder / "answers.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
