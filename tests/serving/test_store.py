"""What happens to events and users, on both databases."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import polars as pl
import pytest
from serving import kit
from serving.kit import START, assert_same, history, listed, ok, post, trials

import nextpick
from nextpick import InputError
from nextpick.folder import current_version
from nextpick.serving import importing, server
from nextpick.serving.store import Posted, Store


def follows(client, folder):
    trials.wait_until(lambda: ok(client.get("/health"))["version"] == current_version(folder))


def test_late_events_go_to_their_place_and_retries_count_once(start, db):
    client = start(db)
    events = [{"user": "ann", "item": item, "time": START + at, "id": item} for item, at in [("c", 9), ("a", 0)]]
    assert post(client, *events, events[0]) == {"stored": 2, "repeated": 1}
    assert post(client, *events, {"user": "ann", "item": "b", "time": (START + 5) * 1000}) == {
        "stored": 1,
        "repeated": 2,
    }
    post(client, {"user": "ann", "item": "a"}, {"user": "ann", "item": "a"})
    assert history(client, "ann") == ["a", "b", "c", "a", "a"]


def test_one_bad_event_stores_none(client):
    response = client.post("/v1/events", json={"events": [{"user": "ann", "item": "i1"}, {"item": "i2"}]})
    assert (response.status_code, response.json()) == (422, {"detail": "events.1: An event needs a user or a session."})
    assert client.get("/v1/users/ann").status_code == 404


def test_concurrent_posts_for_one_user_lose_nothing_across_workers(start, db, trained):
    workers = start(db), start(db)

    def visit(number):
        post(workers[number % 2], {"user": "ann", "item": kit.ITEMS[number % 20], "id": number % 31})
        listed(workers[1 - number % 2], "ann")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(visit, range(40)))
    stored = history(workers[0], "ann")
    assert len(stored) == 31  # nine ids went to both workers
    assert_same(listed(workers[1], "ann"), trained("transitions").recommend(stored))


def test_a_profile_from_before_a_write_is_not_kept(db):
    with Store(db, create=True) as store:
        store.add([[Posted("a", "ann")]])
        _, (before,) = store.standings(["u:ann"])
        store.erase("ann")
        store.add([[Posted("b", "ann")]])
        store.save_profiles([before._replace(model="m", profile=b"old")])
        assert store.standings(["u:ann"])[1][0].profile is None


def test_an_anonymous_session_joins_the_user_who_logs_in(start, db, trained):
    client, model = start(db), trained("transitions")
    post(client, {"user": "ann", "item": "i0", "time": START}, {"session": "s", "item": "i1"})
    assert_same(ok(client.get("/v1/sessions/s/recommendations")), model.recommend(["i1"]))
    assert listed(client, "s")["basis"] == "popular"

    post(client, {"session": "s", "item": "i2"}, {"session": "s", "user": "ann", "item": "i3"})
    post(client, {"session": "s", "item": "i4"})
    assert history(client, "ann") == ["i0", "i1", "i2", "i3", "i4"]
    assert ok(client.get("/v1/sessions/s/recommendations")) == listed(client, "ann")

    post(client, {"session": "s", "user": "bob", "item": "i5"}, {"session": "s", "item": "i6"})  # a shared computer
    assert (len(history(client, "ann")), history(client, "bob")) == (5, ["i5", "i6"])
    ok(client.delete("/v1/users/bob"))
    assert ok(client.get("/v1/sessions/s/recommendations"))["basis"] == "popular"


def test_an_erased_user_stays_erased(start, db, trained, folder):
    client, event = start(db), {"user": "u1", "item": "i1", "id": "once"}
    post(client, event)
    ok(client.delete("/v1/users/u1"))
    post(client, event)
    trained("bpr").save(folder)
    follows(client, folder)
    for worker in (client, start(db)):
        assert worker.get("/v1/users/u1").status_code == 404
        assert listed(worker, "u1")["basis"] == "popular"

    post(client, {"user": "u1", "item": "i2"})
    assert history(client, "u1") == ["i2"]
    assert_same(listed(client, "u1"), trained("bpr").recommend(["i2"]))  # without the vector that it learned for u1
    with Store(db) as store:
        assert store.erased_among(["u0", "u1"]) == {"u1"}


def test_a_new_model_brings_only_what_the_store_lacks(start, db, folder, monkeypatch):
    monkeypatch.setattr(importing, "EVENTS_AT_ONCE", 100)
    client = start(db)
    old = history(client, "u0")
    post(client, {"user": "u0", "item": "fresh"})
    assert listed(client, "u0")["unknown"] == ["fresh"]

    later = START + 10**6  # the site's own log gives the posted event another time
    more = pl.DataFrame({"user": ["u0", "u0", "ann"], "item": ["fresh", "i0", "i1"], "time": [later, later + 1, later]})
    nextpick.train(pl.concat([kit.events(), more]), "transitions").save(folder)
    follows(client, folder)
    assert (history(client, "u0"), history(client, "ann")) == ([*old, "i0", "fresh"], ["i1"])
    assert listed(client, "u0")["unknown"] == []
    with Store(db) as store:
        assert len(store.read_events()) == len(kit.events()) + 3


def test_profiles_that_a_start_has_no_time_for_follow_in_the_background(start, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(server, "DERIVING_SECONDS", 0)
    monkeypatch.setattr("nextpick.serving.engine.PROFILES_AT_ONCE", 7)
    notes, version = [], current_version(folder)
    with Store(tmp_path / "store.db", create=True) as store:
        server._fill(store, folder, notes.append)
        assert len(store.stale_users(version, "", 100)) == len(nextpick.load(folder).log.users) - 7
        assert "in the background" in notes[-1]
        assert_same(listed(start(), "u9"), nextpick.load(folder).recommend(user="u9"))
        kit.trials.wait_until(lambda: not store.stale_users(version, "", 1))


def test_a_log_without_times_keeps_its_order_and_its_sessions(start, folder):
    log = kit.events().with_columns(session=pl.col("user") + (pl.col("time") > START + kit.HOUR).cast(pl.String))
    (model := nextpick.train(log.drop("time"), "narm", settings={"epochs": 1})).save(folder)
    client = start()
    assert_same(listed(client, "u2"), model.recommend(user="u2"))
    post(client, {"user": "u2", "item": "i1"})
    assert history(client, "u2") == [*log.filter(user="u2")["item"], "i1"]


def test_events_are_read_back_as_a_frame(db):
    with Store(db, create=True) as store:
        assert store.read_events().columns == ["user", "session", "item", "time", "type"]
        store.add([[Posted("a", "u:ann", time=5, type="view")], [Posted("b", session="s", time=6)]])
        frame = store.read_events().with_columns(pl.col("time").dt.epoch("us"))
    assert frame.rows() == [("u:ann", None, "a", 5, "view"), (None, "s", "b", 6, None)]


def test_a_damaged_model_is_passed_over_until_a_sound_one_comes(client, folder, trained):
    before = listed(client, "u0")
    trained("popular").save(other := folder.with_name("other"))
    weights = other / current_version(other) / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1])
    weights.parent.rename(folder / weights.parent.name)
    (other / "model.json").replace(folder / "model.json")
    trials.wait_until(lambda: not ok(client.get("/health"))["current"])
    assert listed(client, "u0") == before

    trained("popular").save(folder)
    follows(client, folder)
    assert_same(listed(client, "u0"), trained("popular").recommend(user="u0"))


def test_with_the_database_down_it_answers_503_and_then_recovers(start, postgres, caplog):
    client, event = start(postgres.new_database()), {"events": [{"user": "ann", "item": "i1"}]}
    postgres.stop()
    try:
        responses = [client.get("/health"), client.get("/v1/users/u0/recommendations")]
        responses += [client.post("/v1/events", json=event), client.delete("/v1/users/u0")]
    finally:
        postgres.start()
    assert [response.status_code for response in responses] == [503] * 4
    assert "Cannot use the database" in caplog.text and "s3cret" not in caplog.text
    ok(client.post("/v1/events", json=event))
    assert history(client, "ann") == ["i1"]


def test_what_is_no_store_of_this_version_is_refused(tmp_path):
    with pytest.raises(InputError, match="no nextpick store"):
        Store(path := tmp_path / "store.db")
    assert not path.exists()
    with Store(path, create=True), closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("UPDATE nextpick_state SET schema_version = 2")
    with pytest.raises(InputError, match="schema version 2"):
        Store(path, create=True)
    (notes := tmp_path / "notes.txt").write_text("not a database" * 100)
    with pytest.raises(InputError, match="not a database"):
        Store(notes, create=True)
    assert notes.read_text() == "not a database" * 100
