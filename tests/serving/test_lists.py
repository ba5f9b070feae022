"""The service gives the lists that offline calls give."""

import asyncio
import json
import time
from urllib.parse import quote

import pytest
from serving.kit import HOUR, ITEMS, ODD_IDS, START, WITHDRAWN, assert_same, history, ids, listed, ok, post

from nextpick.models import MODELS
from nextpick.serving.messages import Question, StoredQuestion


@pytest.mark.parametrize("name", MODELS)
def test_every_model_answers_as_it_does_offline(name, trained, folder, start):
    (model := trained(name)).save(folder)
    client = start()
    assert_same(listed(client, "u3"), model.recommend(user="u3", new_visit=model.log.session_rule is not None))
    assert_same(listed(client, "nobody"), model.recommend([]))

    events = [{"item": item, "time": time.time() - ago} for item, ago in [("i2", 5), ("i1", 90), ("zzz", 30)]]
    post(client, *({"user": "new", **event} for event in events))
    assert_same(listed(client, "new", k=5), model.recommend(events, 5, user="new"))

    timed = [{"item": "i5", "time": START + 9 * HOUR}, {"item": 7, "time": "2023-11-14T22:13:20Z"}, "zzz", "i6"]
    for options in ({}, {"new_visit": True, "seen": "keep", "k": 3}, {"explain": True}):
        assert_same(
            ok(client.post("/v1/recommendations", json={"history": timed, **options})),
            model.recommend(timed, **options),
        )
    assert_same(ok(client.get("/v1/items/i1/similar")), model.similar("i1"))


def test_a_batch_of_unlike_requests_gives_each_its_own_list(trained, folder, start):
    (model := trained("blend")).save(folder)
    client = start()
    engine = client.app.state.service.engine
    filters = [{}, {"k": 2}, {"k": 1000}, {"deny": ["i3", "zzz"]}, {"category": ["odd"]}]
    others = [{"allow": []}, {"allow": ["i3", "7"], "category": "even"}, {"seen": "keep"}, {"new_visit": True}]
    posted = [{"history": ITEMS[10 : 10 + length], **options} for length in (0, 1, 3) for options in filters + others]

    async def together():
        asked = [engine.posted_list(Question(**question)) for question in posted]
        asked += [engine.stored_list(f"u:u{n}", StoredQuestion(**options)) for n, options in enumerate(filters)]
        return await asyncio.gather(*asked)

    offline = [model.recommend(**question) for question in posted]
    offline += [model.recommend(user=f"u{n}", **options) for n, options in enumerate(filters)]
    for answer, expected in zip(client.portal.call(together), offline, strict=True):
        assert_same(json.loads(answer), expected)


def test_the_clock_decides_between_going_on_and_coming_back(trained, folder, start, monkeypatch):
    (model := trained("narm")).save(folder)
    client = start()
    post(client, {"user": "ann", "item": "i1"}, {"user": "ann", "item": "i2"})
    going_on, vector = listed(client, "ann"), ok(client.get("/v1/users/ann"))["vector"]
    later = time.time_ns() + HOUR * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: later)
    assert_same(going_on, model.recommend(["i1", "i2"]))
    assert_same(listed(client, "ann"), model.recommend(["i1", "i2"], new_visit=True))
    assert ok(client.get("/v1/users/ann"))["vector"] != vector


def test_a_stored_query_is_read_without_the_model_and_is_never_stale(start, db, trained, monkeypatch):
    writer, reader = start(db), start(db)
    for count in (1, 2):
        post(writer, {"user": "ann", "item": f"i{count}"})
        assert_same(answer := listed(reader, "ann"), trained("transitions").recommend(["i1", "i2"][:count]))
    monkeypatch.setattr(writer.app.state.service.engine.model.scorer, "encode", None)
    assert listed(writer, "ann") == answer


def test_availability_changes_every_list_of_every_worker_at_once(start, db):
    one, other = start(db), start(db)

    def offered(item):
        answers = [
            listed(other, "nobody", k=100),
            ok(other.post("/v1/recommendations", json={"history": ["i1"], "k": 100})),
            ok(other.post("/v1/recommendations", json={"history": ["i1"], "k": 100, "explain": True})),
            ok(other.get("/v1/items/i1/similar?k=100")),
        ]
        return {item in ids(answer) for answer in answers}

    assert (offered("é/1"), offered(WITHDRAWN)) == ({True}, {False})
    ok(one.put(f"/v1/items/{quote('é/1', safe='')}", json={"available": False}))
    ok(one.put(f"/v1/items/{WITHDRAWN}", json={"available": True}))
    assert (offered("é/1"), offered(WITHDRAWN)) == ({False}, {True})


def test_ids_stay_as_they_are_through_urls(client):
    for id_ in [*ODD_IDS, "a/recommendations", "50%25 off?", "two\nlines", "'; drop table"]:
        post(client, {"user": id_, "item": id_})
        user = ok(client.get(f"/v1/users/{quote(id_, safe='')}"))
        assert (user["user"], user["history"]) == (id_, [id_])
        assert listed(client, quote(id_, safe=""))["unknown"] == [id_] * (id_ not in ODD_IDS)
    post(client, {"user": 7, "item": 9007199254740993})
    assert history(client, "7") == ["7", "9007199254740993"]


def test_search_finds_titles_and_ids(client):
    assert ok(client.get("/v1/items?q=film+007")) == {
        "items": [{"item": "007", "title": "Film 007", "categories": ["odd"], "available": True}]
    }
    assert ids(ok(client.get("/v1/items?q=7&k=2")))[0] == "7"
    assert [item["available"] for item in ok(client.get(f"/v1/items?item=i1&item={WITHDRAWN}"))["items"]] == [
        True,
        False,
    ]
    assert client.get("/v1/items/zzz/similar").status_code == 404
