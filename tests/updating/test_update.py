from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import polars as pl
import pytest
from contract.kit import ORDERLESS, every_model, scores
from updating.days import FIRST, day, history, listed, rounds, saved, update

import nextpick
from nextpick.folder import current_version
from nextpick.models.transitions import Transitions
from nextpick.updating import WorseModelError

SECOND = day(1, rounds("abcde", 100), prefix="v")
CATALOGUE = pl.DataFrame({"item": [*"abcdxyz"], "category": ["one", "one", "two", "two", "one", "one|two", "new"]})


@every_model
def test_new_items_and_users_are_learned_and_old_knowledge_stays(name, tmp_path):
    done = update(saved(name, tmp_path), SECOND)
    model = nextpick.load(tmp_path)
    assert (done.new_events, done.new_users, done.new_items) == (800, 100, 1)
    assert model.log.summary().items() >= {"events": 1280, "users": 160, "items": 5}.items()
    assert "e" in listed(model.recommend(["c", "d"]))
    assert model.recommend(user="v7").to_dict() == done.model.recommend(user="v7").to_dict()
    assert model.recommend(["e"]).basis == "history"
    if name not in ORDERLESS:
        assert listed(model.recommend(["a", "b"], 1, deny=["a", "b"])) == ["c"]
        assert done.verdict.quality["after"]["recall@10"] > done.verdict.quality["before"]["recall@10"]


@pytest.mark.parametrize("name", ["blend", "transitions"])
def test_a_new_item_comes_first_where_it_now_follows(name, tmp_path):
    model = update(saved(name, tmp_path), day(1, rounds("abcde", 400), prefix="v")).model
    assert listed(model.recommend(["b", "c", "d"], 1)) == ["e"]


@every_model
def test_two_events_are_enough_for_an_item(name, tmp_path):
    done = update(saved(name, tmp_path), day(1, ["de"]))
    assert "e" in listed(done.model.recommend(["d"]))
    assert history(done.model, "u0") == [*"abcdabcdde"]
    assert done.verdict.quality == {}


@pytest.mark.parametrize("name", ["bpr", "fpmc", "caser"])
def test_a_new_user_starts_from_the_vector_that_served_them_as_a_stranger(name, tmp_path):
    model = update(saved(name, tmp_path), day(1, ["a", "c"], prefix="v")).model
    for user, item in (("v0", "a"), ("v1", "c")):
        assert scores(model.recommend(user=user)) == pytest.approx(scores(model.recommend([item])), abs=0.02)


@pytest.mark.parametrize("timed", [True, False])
def test_running_again_is_harmless(timed, tmp_path):
    first, second = (log if timed else log.drop("time") for log in (FIRST, day(1, ["eabcd"] * 70)))
    nextpick.train(first, "transitions").save(tmp_path)
    assert update(tmp_path, second, force=True).new_events == len(second)
    version = current_version(tmp_path)
    for again in (second, first, pl.concat([first, second])):
        done = update(tmp_path, again)
        assert (done.changed, done.new_events, current_version(tmp_path)) == (False, 0, version)


def test_quality_is_measured_on_events_that_neither_model_has_learned(tmp_path):
    # The newest fifth, and nothing else, goes round x, y and z.
    done = update(saved("transitions", tmp_path), day(1, rounds("abcd", 40) + rounds("xyz", 10), prefix="v"))
    assert done.verdict.questions == 70
    assert done.verdict.quality["before"]["recall@20"] == done.verdict.quality["after"]["recall@20"] == 0
    assert listed(done.model.recommend(["x"], 1)) == ["y"]


def test_late_arrivals_are_learned_but_not_asked_about(tmp_path):
    done = update(saved("transitions", tmp_path), day(-1, rounds("xyz", 60)))
    assert (done.new_events, done.verdict.questions) == (480, 0)
    assert history(done.model, "u0") == [*"xyzxyzxyabcdabcd"]


def test_a_clearly_worse_model_is_refused_unless_forced(cli, tmp_path):
    folder, log = saved("transitions", tmp_path / "model"), tmp_path / "robots.csv"
    day(1, rounds("dcba", 400) + rounds("abcd", 100), prefix="v").write_csv(log)  # robots, and then people again
    version = current_version(folder)
    assert "--force" in cli("update", folder, log, code=2).err
    with pytest.raises(WorseModelError, match="ndcg@20 fell from"):
        update(folder, log, out=tmp_path / "other")
    assert current_version(folder) == version
    assert not (tmp_path / "other").exists()
    result = cli("update", folder, log, "--force", "--json").json
    assert result["clearly_worse"]
    assert result["events"] == nextpick.load(folder).log.histories.n_events == 4480


@pytest.mark.parametrize("name", ["blend", "narm", "caser"])
def test_an_item_without_events_borrows_from_its_categories(name, tmp_path):
    assert update(saved(name, tmp_path), items=CATALOGUE).new_items == 2
    assert not update(tmp_path, items=CATALOGUE).changed
    model = nextpick.load(tmp_path)
    assert model.recommend(["x"]).basis == "history"
    assert model.recommend(["z"]).unknown == ["z"]  # its category has nothing to lend
    assert set(listed(model.similar("x", 2, deny="y"))) == {"a", "b"}


def test_borrowed_rows_follow_their_lenders_until_the_item_has_events(tmp_path):
    def borrowed_and_lent(model):
        a, b, c, d, x, y = model.scorer.rows(model.log.item_indices("abcdxy"))
        return np.allclose(x, (a + b) / 2, atol=1e-6), np.allclose(y, (a + b + c + d) / 4, atol=1e-6)

    update(saved("fmc", tmp_path), items=CATALOGUE)
    assert borrowed_and_lent(update(tmp_path, day(1, rounds("abcd", 20))).model) == (True, True)
    assert borrowed_and_lent(update(tmp_path, day(2, rounds("abcdx", 20))).model) == (False, False)


def test_a_catalogue_refreshes_titles_and_availability(tmp_path):
    items = CATALOGUE.with_columns(title="On " + pl.col("item"), available=pl.col("item") != "c")
    assert update(saved("transitions", tmp_path), items=items).new_items == 0  # counts have no vector to lend
    model = nextpick.load(tmp_path)
    assert model.title("a") == "On a"
    assert "c" not in listed(model.recommend(["b"]))


def test_two_updates_at_once_lose_nothing(tmp_path):
    saved("transitions", tmp_path)
    first_has_loaded, second_has_begun = Event(), Event()

    def hold(stage, done, status):
        if stage.startswith("Comparing"):
            first_has_loaded.set()
            assert second_has_begun.wait(60)

    with ThreadPoolExecutor() as pool:
        first = pool.submit(update, tmp_path, SECOND, progress=hold)
        assert first_has_loaded.wait(60)
        update(tmp_path, day(2, ["df"]), progress=lambda *_: second_has_begun.set())
        first.result()
    assert nextpick.load(tmp_path).log.summary() == {"events": 1282, "users": 160, "items": 6}


def test_a_model_that_was_trained_meanwhile_stays(tmp_path, monkeypatch):
    saved("transitions", tmp_path)
    extend = Transitions.extend
    monkeypatch.setattr(Transitions, "extend", lambda *arguments: (saved("popular", tmp_path), extend(*arguments)))
    with pytest.raises(nextpick.InputError, match="Run the update again"):
        update(tmp_path, SECOND)
    assert nextpick.load(tmp_path).card.model == "popular"


def test_the_command(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("NEXTPICK_DB", raising=False)
    folder, log, other = saved("transitions", tmp_path / "model"), tmp_path / "new.csv", tmp_path / "other"
    SECOND.rename({"user": "who"}).write_csv(log)
    printed = cli("update", folder, log, "--user-col", "who", "--out", other).out
    assert all(part in printed for part in ("before", "after", "New events: 800, users: 100, items: 1."))
    assert [len(nextpick.load(path).log.items) for path in (folder, other)] == [4, 5]
    assert "Nothing is new" in cli("update", other, log, "--user-col", "who").out

    assert "Give a log, or --db" in cli("update", folder, code=2).err
    assert "not both" in cli("update", folder, log, "--db", tmp_path / "model.db", code=2).err
    assert "--event-type" in cli("update", folder, "--db", tmp_path / "model.db", "--event-type", "view", code=2).err
    assert "No model" in cli("update", tmp_path / "absent", log, code=2).err
    assert "not a model folder" in cli("update", folder, log, "--out", tmp_path, code=2).err
    cli("update", folder, "--db", tmp_path / "absent.db", code=2)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "new.csv", "other"]


def test_an_update_is_read_as_the_first_log_was(tmp_path):
    rows = [
        ("ann", item, stars, f"2024-01-31 10:0{n}") for n, (item, stars) in enumerate(zip("abcd", "5514", strict=True))
    ]
    log = pl.DataFrame(rows, ["who", "item", "rating", "time"], orient="row")
    nextpick.train(log.head(3), "popular", user_col="who", min_rating=4, timezone="Asia/Tokyo").save(tmp_path)
    done = update(tmp_path, log)
    assert history(done.model, "ann") == [*"abd"]
    assert "Options kept from training: user-col, timezone, min-rating." in done.notes
    unrated = pl.DataFrame({"user": "ann", "item": "e", "time": "2024-02-01 10:00"})
    assert history(update(tmp_path, unrated).model, "ann") == [*"abde"]
    assert history(update(tmp_path, log, min_rating=1).model, "ann") == [*"abcde"]


@pytest.mark.parametrize("top", ["", "id_kind = 'sku'"])
def test_a_mix_refuses_one_sources_own_file(tmp_path, top):
    FIRST.write_csv(tmp_path / "first.csv")
    day(1, ["ab"]).write_csv(today := tmp_path / "today.csv")
    recipe = tmp_path / "mix.toml"
    recipe.write_text("\n".join([top, *(f"[[source]]\nname = '{name}'\nevents = 'first.csv'" for name in "xy")]))
    nextpick.train(recipe, "popular").save(folder := tmp_path / "model")
    with pytest.raises(nextpick.InputError, match="Update with the recipe"):
        update(folder, today)
    recipe.write_text(f"{top}\n[[source]]\nname = 'y'\nevents = 'today.csv'")
    done = update(folder, recipe)
    assert (done.new_events, done.new_users, done.new_items) == (2, 0, 0)
