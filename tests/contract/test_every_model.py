"""The contract: what every model in the registry must do."""

import json
import math
import shutil
import signal
import subprocess
import sys
import tracemalloc
from collections import Counter
from functools import cache

import numpy as np
import polars as pl
import pytest
from contract import kit
from contract.kit import (
    chain_log,
    cycle_log,
    every_model,
    five_item_log,
    networks,
    ordered_models,
    scores,
    small,
    trained,
)

import nextpick
from nextpick import models
from nextpick.api import start_run, train_on
from nextpick.data import splits
from nextpick.data.histories import Prefixes
from nextpick.data.writing import write_table

ENDLESS = 1_000_000  # epochs


def ask_elsewhere(folders, histories):
    """Each model's answers, from a process that has only the folders."""
    script = """if True:
        import json, sys, nextpick
        folders, histories = json.load(sys.stdin)
        models = {name: nextpick.load(folder) for name, folder in folders.items()}
        print(json.dumps({name: [m.recommend(h).to_dict() for h in histories] for name, m in models.items()}))
    """
    question = json.dumps([folders, histories], default=str)
    done = subprocess.run([sys.executable, "-c", script], input=question, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def new_histories(tmp_path_factory):
    folders = {name: tmp_path_factory.mktemp(name) for name in models.MODELS}
    for name, folder in folders.items():
        trained(name, cycle_log).save(folder)
    long = list("d" * 5000 + "cdab" * 1250)
    return ask_elsewhere(folders, [["a", "b"], [], ["zzz"], ["a", "zzz", "b"], long])


@every_model
def test_new_history_in_a_new_process(name, new_histories):
    plain, empty, stranger, mixed, long = new_histories[name]
    assert (empty["basis"], empty["unknown"], len(empty["items"])) == ("popular", [], 4)
    assert stranger == empty | {"unknown": ["zzz"]}
    assert mixed == plain | {"unknown": ["zzz"]}
    assert plain["basis"] == long["basis"] == "history"
    if name not in kit.ORDERLESS:
        assert plain["items"][0]["item"] == long["items"][0]["item"] == "c"


@ordered_models
def test_a_markov_chain_is_learned(name):
    model, histories = trained(name, chain_log), kit.walks(300, 6, seed=1)
    firsts = model.recommend_batch(histories, k=1, seen="keep")["item"]
    right = [first == kit.FOLLOWER[history[-1]] for first, history in zip(firsts, histories, strict=True)]
    assert np.mean(right) > 0.7  # chance is 0.025
    assert model.card.quality[name]["ndcg@10"] > 2 * model.card.quality["popular"]["ndcg@10"]


@networks
def test_a_large_catalogues_optimiser_learns_it_too(name, monkeypatch):
    monkeypatch.setattr("nextpick.training.optimiser.ROW_WISE_ABOVE", 0)
    quality = nextpick.train(chain_log(), name, settings=small(name)).card.quality
    assert quality[name]["ndcg@10"] > 0.8 * trained(name, chain_log).card.quality[name]["ndcg@10"]


@every_model
def test_ids_and_titles_stay_text(name, tmp_path):
    trained(name, chain_log).save(tmp_path / "model")
    model = nextpick.load(tmp_path / "model")
    answer = model.recommend(kit.ITEMS[:13], k=100, seen="keep")
    assert answer.unknown == []
    assert {pick.item: pick.title for pick in answer} == {id_: f"On {id_}" for id_ in kit.ITEMS}
    assert model.recommend([7]) == model.recommend(["7"])
    assert model.recommend(["007"], k=100, seen="drop").ids.count("7") == 1

    write_table(model.stream([["0"]], k=100, seen="keep"), tmp_path / "lists.csv")
    written = pl.read_csv(tmp_path / "lists.csv", infer_schema=False)["item"]
    assert set(written) == {*kit.ITEMS, "'=1+1"} - {"=1+1"}


@every_model
def test_repeats_stay_and_a_user_may_have_seen_everything(name):
    model = trained(name, five_item_log, epochs=1)
    assert model.summary()["events"] == 268
    assert [model.log.items[index] for index in model.log.histories.take(np.array([2])).items] == list("aaba")
    assert model.card.seen == "keep"
    assert sorted(model.recommend(user="u3").ids) == list("abcde")
    assert model.recommend(user="u3", seen="drop").ids == []


@every_model
def test_filters(name):
    model = trained(name, five_item_log, epochs=1)
    answer = model.recommend(["a", "b", "c"], k=10, seen="drop", deny=["d"])
    assert answer.ids == ["e"]
    assert math.isfinite(answer[0].score)
    assert model.recommend(["a"], allow=[]).ids == []
    assert model.recommend([], allow=["b", "c", "zzz"], deny="c").ids == ["b"]
    assert sorted(model.recommend(["a"] + ["b"] * 3000, seen="drop").ids) == ["c", "d", "e"]
    lists = model.recommend_batch({"x": list("abc"), "y": list("abcde"), "z": []}, seen="drop", deny="d")
    assert Counter(lists["user"]) == {"x": 1, "z": 4}
    assert lists["score"].is_finite().all()


@every_model
def test_similar_leaves_the_item_out_and_takes_filters(name):
    model = trained(name, chain_log)
    assert set(model.similar("0", k=100, category="even").ids) == set(kit.ITEMS[2::2])


@every_model
def test_lists_do_not_depend_on_the_batch(name):
    model = trained(name, chain_log)
    histories = {f"h{length}": kit.walks(1, length, seed=length)[0] for length in (1, 2, 0, 300, 7)}
    assert all(math.isfinite(point["loss"]) for point in trained(name, five_item_log, epochs=1).card.curve)
    for batch in (histories, dict(reversed(histories.items()))):
        lists = model.recommend_batch(batch, k=40, seen="keep")
        for owner, history in histories.items():
            together = dict(lists.filter(user=owner).select("item", "score").rows())
            assert together == pytest.approx(scores(model.recommend(history, k=40, seen="keep")), abs=1e-3)


@every_model
def test_a_later_event_does_not_change_an_earlier_position(name):
    model = trained(name, chain_log)
    history, changed = (model.log.histories.take(np.array([0])) for _ in range(2))
    changed.items[8:] = (changed.items[8:] + 1) % len(kit.ITEMS)
    changed.times[8:] += 10**12
    positions, items = np.arange(1, 9), np.arange(len(kit.ITEMS))
    before, after = (
        model.ranker.scores(model.scorer.encode(Prefixes(each, positions * 0, positions, positions < 0)), items)
        for each in (history, changed)
    )
    np.testing.assert_allclose(before, after, atol=1e-4)


@every_model
def test_a_moved_folder_gives_the_same_lists(name, tmp_path):
    model = trained(name, chain_log)
    model.save(tmp_path / "here")
    loaded = nextpick.load(shutil.move(tmp_path / "here", tmp_path / "there"))
    assert loaded.recommend_batch().equals(model.recommend_batch())
    assert loaded.similar("7") == model.similar("7")
    assert loaded.summary() == model.summary()


@every_model
def test_a_damaged_or_newer_folder_is_a_plain_error(name, tmp_path):
    trained(name, five_item_log, epochs=1).save(tmp_path)
    (weights,) = tmp_path.glob("*/weights.safetensors")
    weights.write_bytes(weights.read_bytes()[:-8])
    with pytest.raises(nextpick.InputError, match="damaged"):
        nextpick.load(tmp_path)
    pointer = tmp_path / "model.json"
    pointer.write_text(json.dumps(json.loads(pointer.read_text()) | {"nextpick_format": 99}))
    with pytest.raises(nextpick.InputError, match="Upgrade"):
        nextpick.load(tmp_path)


@every_model
def test_seeds_reproduce(name):
    def lists(seed):
        model = nextpick.train(five_item_log(), name, settings=small(name, epochs=1), seed=seed, device="cpu")
        return model.recommend_batch()

    first = trained(name, five_item_log, epochs=1).recommend_batch()
    assert lists(0).equals(first)
    if "epochs" in kit.settings_of(name):
        assert not lists(1).equals(first)


@networks
def test_divergence_stops_with_advice_and_spares_the_saved_model(name, cli, tmp_path):
    kit.frame(kit.walks(40, 8, seed=0)).write_csv(tmp_path / "log.csv")
    trained("popular", five_item_log, epochs=1).save(out := tmp_path / "model")
    settings = [f"--set={key}={value}" for key, value in small(name, epochs=5, learning_rate=1e6).items()]
    assert "learning_rate" in cli("train", tmp_path / "log.csv", "--out", out, "--model", name, *settings, code=2).err
    assert nextpick.load(out).card.model == "popular"


@networks
def test_ctrl_c_gives_the_model_so_far(name):
    usual, pressed = signal.getsignal(signal.SIGINT), []

    def press_once(stage, done, status):
        if done and not pressed:
            pressed.append(stage)
            signal.raise_signal(signal.SIGINT)

    model = nextpick.train(cycle_log(), name, settings=small(name, epochs=ENDLESS), progress=press_once)
    assert model.card.interrupted
    assert len(model.recommend(["a"])) == 4
    assert signal.getsignal(signal.SIGINT) is usual


@networks
def test_the_time_limit_is_used_and_kept(name, clock):
    model = nextpick.train(cycle_log(), name, settings=small(name, epochs=ENDLESS), time_limit="10s")
    assert 2 < clock.now < 11
    assert model.card.curve and not model.card.interrupted


@ordered_models
def test_removing_a_named_event_lowers_the_score(name):
    model, history = trained(name, chain_log), ["i3", "i9", "zzz", "i15", "i20"]
    answer = model.recommend(history, k=3, seen="keep", explain=True)
    assert answer[0].because[0].item == "i20"
    for pick in answer:
        for reason in pick.because:
            assert history[reason.position] == reason.item
            without = history[: reason.position] + history[reason.position + 1 :]
            (lowered,) = model.recommend(without, seen="keep", allow=[pick.item])
            assert lowered.score < pick.score
            assert pick.score - lowered.score == pytest.approx(reason.contribution, abs=1e-3)


@cache
def lopsided_log():
    users = np.concatenate([np.zeros(100_000, dtype=int), np.arange(1, 1001).repeat(3)])
    items = np.random.default_rng(0).integers(50, size=len(users))
    return nextpick.read_events(pl.DataFrame({"user": users, "item": items}))


@every_model
def test_memory_follows_events_and_not_the_window(name):
    def peak(**settings):
        """Of NumPy's arrays, which hold the data. The tensors of a step are not traced."""
        tracemalloc.start()
        try:
            train_on(log, name, small(name, epochs=0.002, **settings), start_run(device="cpu"), splits.last)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    log, window = lopsided_log(), kit.settings_of(name).get("window")
    trained(name, five_item_log, epochs=1)  # so that imports are not counted
    if window is None or window.default < 20:  # it reads a handful of events, or none
        assert peak() < 400 * log.histories.n_events
    else:
        longest = min([500, *(limit.le for limit in window.metadata if hasattr(limit, "le"))])
        # A table of events x window would take 4 bytes a cell.
        assert peak(window=longest) - peak(window=50) < log.histories.n_events * (longest - 50)
