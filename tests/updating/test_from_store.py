import asyncio

import numpy as np
import polars as pl
import pytest
from updating.days import FIRST, day, history, rounds, saved, update

import nextpick
from nextpick.folder import current_version
from nextpick.serving.engine import Engine
from nextpick.serving.importing import import_users
from nextpick.serving.store import Posted, Store
from nextpick.updating import WorseModelError


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "model.db", create=True) as store:
        yield store


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "model"


def serve(folder, store):
    """What a service does when it meets a model."""
    list(import_users(store, current_version(folder), nextpick.load(folder).log))


def from_store(folder, store):
    return update(folder, db=store.database.file)


def post(store, log):
    store.add([[Posted(item, user, time=time * 1_000_000) for user, item, time in log.rows()]])


@pytest.mark.parametrize("timed", [True, False])
def test_only_posted_events_are_new(timed, folder, store):
    nextpick.train(FIRST if timed else FIRST.drop("time"), "sasrec", settings={"epochs": 1}).save(folder)
    assert not from_store(folder, store).changed  # the store is empty
    serve(folder, store)
    assert not from_store(folder, store).changed
    store.add([[Posted("d", "u0"), Posted("e", "u0"), Posted("e", session="s"), Posted("a", "007", type="view")]])
    done = from_store(folder, store)
    assert (done.new_events, done.new_users, done.new_items) == (4, 1, 1)
    assert history(done.model, "u0") == [*"abcdabcdde"]
    serve(folder, store)
    assert not from_store(folder, store).changed


def test_users_named_like_missing_values_stay_users(folder, store):
    nextpick.train(FIRST.with_columns(FIRST["user"].replace({"u0": "NA", "u1": "null"})), "popular").save(folder)
    serve(folder, store)
    store.add([[Posted("e", "NA", "s"), Posted("e", session="null")]])
    done = from_store(folder, store)
    assert (done.new_events, history(done.model, "NA")) == (2, [*"abcdabcde"])


def test_an_event_that_the_log_and_the_store_time_differently_counts_once(folder, store):
    post(store, FIRST.head(8).with_columns(FIRST.head(8)["time"] + 2))
    serve(saved("transitions", folder), store)
    post(store, day(1, ["a"]))
    assert history(from_store(folder, store).model, "u0") == [*"abcdabcda"]
    assert not from_store(folder, store).changed


def test_a_model_of_sessions_learns_from_the_store(folder, store):
    nextpick.train(FIRST.rename({"user": "session"}).drop("time"), "transitions").save(folder)
    serve(folder, store)
    store.add([[Posted("d", session="s"), Posted("e", session="s"), Posted("a", "ann")]])
    assert from_store(folder, store).model.log.summary() == {"events": 483, "users": 1, "items": 5, "sessions": 62}
    assert not from_store(folder, store).changed


def test_stored_vectors_are_rebuilt(folder, store):
    serve(saved("blend", folder), store)
    post(store, day(1, ["de"] * 30))
    before = asyncio.run(Engine(folder, store).user("u0"))
    from_store(folder, store)
    after = asyncio.run(Engine(folder, store).user("u0"))
    model = nextpick.load(folder)
    expected = model.scorer.encode(model.prefixes(model.log.histories.take(model.log.user_indices(["u0"]))))
    assert after["vector"] == pytest.approx(expected.vectors[0], abs=1e-4)
    assert after["vector"] != pytest.approx(before["vector"], abs=1e-4)


def test_an_erased_user_leaves_the_weights_and_the_others_keep_their_rows(folder, store):
    serve(saved("fpmc", folder), store)
    old = nextpick.load(folder)
    store.erase("u3")
    assert from_store(folder, store).erased_users == 1
    new = nextpick.load(folder)
    assert "u3" not in new.log.users
    rows = [model.scorer.state()["users.table.weight"] for model in (old, new)]
    assert np.array_equal(rows[1], np.delete(rows[0], 3, axis=0))
    assert new.recommend(user="u4").to_dict() == old.recommend(user="u4").to_dict()
    assert len(list(folder.glob("version-*"))) == 1


@pytest.mark.parametrize("name", ["blend", "transitions", "popular"])
def test_an_erased_user_leaves_the_counts(name, folder, store):
    before = nextpick.load(saved(name, folder)).scorer.state()
    post(store, day(1, ["dbdbca"], prefix="ann"))
    from_store(folder, store)
    store.erase("ann0")
    after = from_store(folder, store).model.scorer.state()
    counts = [key for key in before if key.rpartition(".")[2] in ("counts", "popularity", "of_items")]
    assert counts
    assert all(np.array_equal(before[key], after[key]) for key in counts)


def test_an_erased_user_who_comes_back_starts_afresh_once(folder, store):
    serve(saved("transitions", folder), store)
    store.erase("u0")
    post(store, day(1, ["dc"]))
    assert history(from_store(folder, store).model, "u0") == ["d", "c"]
    assert not from_store(folder, store).changed
    store.erase("u0")
    assert "u0" not in from_store(folder, store).model.log.users


def test_users_are_erased_even_when_the_update_is_refused(folder, store):
    serve(saved("transitions", folder), store)
    post(store, day(1, rounds("dcba", 400) + rounds("abcd", 100), prefix="v"))
    store.erase("u0")
    with pytest.raises(WorseModelError, match="without the erased users"):
        from_store(folder, store)
    assert nextpick.load(folder).log.summary() == {"events": 472, "users": 59, "items": 4}


def test_a_visit_is_not_held_twice_after_signing_in(folder, store):
    saved("transitions", folder)
    store.add([[Posted("a", session="s"), Posted("c", session="s")]])
    assert from_store(folder, store).model.log.n_anonymous == 1
    store.add([[Posted("b", "ann", "s")]])
    model = from_store(folder, store).model
    assert (model.log.n_anonymous, model.log.histories.n_events, history(model, "ann")) == (0, 483, [*"acb"])


def test_the_command_takes_the_store_from_the_environment(cli, folder, store, monkeypatch):
    serve(saved("popular", folder), store)
    store.erase("u0")
    monkeypatch.setenv("NEXTPICK_DB", str(store.database.file))
    assert cli("update", folder, "--json").json.items() >= {"events": 472, "users": 59, "erased_users": 1}.items()


def test_a_visit_is_erased_with_whoever_signed_in_during_it(folder, store):
    saved("transitions", folder)
    store.add([[Posted("a", session="s"), Posted("c", session="s"), Posted("b", session="other")]])
    assert from_store(folder, store).model.log.n_anonymous == 2
    store.add([[Posted("b", "ann", "s")]])
    store.erase("ann")
    assert from_store(folder, store).model.log.sessions.ids == ["other"]
    store.add([[Posted("d", session="s")]])  # the visitor goes on, afresh
    assert from_store(folder, store).new_events == 1
    assert not from_store(folder, store).changed


def test_only_the_types_of_training_are_taken_from_the_store(folder, store):
    nextpick.train(FIRST.with_columns(type=pl.lit("buy")), "popular", event_type="Buy").save(folder)
    store.add([[Posted("x", "u0", type="view"), Posted("y", "u0", type="BUY"), Posted("z", "u0")]])
    assert history(from_store(folder, store).model, "u0")[-3:] == [*"dyz"]
