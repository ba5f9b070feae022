import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from evaluation.examples import Broken, Favourite, Shuffled, named, walks

import nextpick
from nextpick.evaluation import cache
from nextpick.evaluation.entries import entries_of
from nextpick.settings import parse_model

SHUFFLED = named(Shuffled)


@pytest.fixture(scope="module")
def log():
    return nextpick.read_events(walks())


@pytest.fixture
def runs():
    Shuffled.seeds.clear()
    return Shuffled.seeds


def test_settings_and_sweeps_reach_the_models_that_have_them():
    names = ["transitions", "transitions:decay=0.9,damping=1", "popular"]
    entries = entries_of(names, {"damping": 0}, {"decay": [0.5, 1], "window": [2, 3]})
    assert [entry.label for entry in entries] == [
        *(f"transitions:decay={decay},window={window}" for decay in (0.5, 1) for window in (2, 3)),
        *(f"transitions:decay=0.9,damping=1,window={window}" for window in (2, 3)),
        "popular",
    ]
    assert [entry.settings.get("damping") for entry in entries] == [0, 0, 0, 0, 1, 1, None]
    assert parse_model(entries[4].label) == (entries[4].model, entries[4].settings)


def test_a_sweep_is_won_on_validation_data_whatever_the_test_says():
    events = pl.DataFrame({"user": np.arange(20).repeat(4), "item": list("abab") * 20})
    log = nextpick.read_events(events)
    sweep = {"item": [log.items.index("b"), log.items.index("a")]}
    found = nextpick.evaluate(log, named(Favourite), sweep=sweep, k=1, seen="keep")
    assert [(result.chosen, result.metrics["recall@1"]) for result in found.results] == [(False, 1), (True, 0)]
    assert found.best == found[named(Favourite)].label == found.results[1].label


def test_a_sweep_outlives_a_point_that_diverges(log):
    found = nextpick.evaluate(log, named(Broken), sweep={"mended": [False, True]})
    assert (found.diverged, found.best) == ([f"{named(Broken)}:mended=false"], f"{named(Broken)}:mended=true")


def test_seeds_give_a_mean_and_a_spread(log):
    result = nextpick.evaluate(log, SHUFFLED, seed=5, seeds=3)[SHUFFLED]
    alone = [nextpick.evaluate(log, SHUFFLED, seed=seed, cache=False)[SHUFFLED].metrics["map"] for seed in (5, 6, 7)]
    assert result.metrics["map"] == pytest.approx(np.mean(alone))
    assert result.spread["map"] == pytest.approx(np.std(alone, ddof=1))
    assert result.spread["map"] > 0


def test_each_model_is_compared_with_the_best_or_with_the_one_named(log):
    found = nextpick.evaluate(log, ["popular", "transitions"])
    assert (found.best, found["transitions"].difference) == ("transitions", None)
    assert found["popular"].difference.intervals["ndcg@10"][1] < 0
    assert set(found["popular"].intervals) == {name for name in found["popular"].metrics if "coverage" not in name}
    turned = nextpick.evaluate(log, ["popular", "transitions"], against="popular")
    gap = found["transitions"].metrics["map"] - found["popular"].metrics["map"]
    assert turned["transitions"].difference.metrics["map"] == pytest.approx(gap)
    assert turned.frame()["model"].to_list() == ["popular", "transitions"]


def test_ctrl_c_ends_a_study_and_the_same_call_resumes_it(log, runs, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            Shuffled, "interrupt", staticmethod(lambda seed: seed == 1 and signal.raise_signal(signal.SIGINT))
        )
        nextpick.evaluate(log, SHUFFLED, seeds=3)
    assert runs == [0, 1]
    resumed = nextpick.evaluate(log, SHUFFLED, seeds=3)
    assert runs == [0, 1, 1, 2]
    assert nextpick.evaluate(log, SHUFFLED, seeds=3) == resumed
    nextpick.evaluate(log, SHUFFLED, k=[1, 5])
    assert runs == [0, 1, 1, 2]


@pytest.mark.parametrize(
    "change",
    [
        {"log": walks(seed=1)},
        {"split": "last"},
        {"test": walks(seed=1)},
        {"settings": {"horizon": 2}},
        {"seed": 1},
        {"seen": "drop"},
        {"k": 30},
        {"time_limit": "1h"},
        {"session_gap": "10m"},
        {"items": pl.DataFrame({"item": ["i1"], "available": [False]})},
        {"cache": False},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_kept_run_serves_only_the_same_conditions(log, runs, change):
    nextpick.evaluate(log, SHUFFLED)
    nextpick.evaluate(**{"log": log, "models": SHUFFLED} | change)
    assert len(runs) == 2


def test_other_code_does_not_use_a_kept_run(log, runs, monkeypatch):
    nextpick.evaluate(log, SHUFFLED)
    monkeypatch.setattr(cache, "_own_version", lambda: "newer")
    nextpick.evaluate(log, SHUFFLED)
    assert len(runs) == 2


def test_a_damaged_run_is_made_again(log, runs, tmp_path):
    first = nextpick.evaluate(log, SHUFFLED, cache=tmp_path)
    (kept,) = tmp_path.iterdir()
    kept.write_bytes(kept.read_bytes()[:-9])
    assert nextpick.evaluate(log, SHUFFLED, cache=tmp_path)[SHUFFLED].metrics == first[SHUFFLED].metrics
    assert len(runs) == 2


def test_readers_never_see_half_a_run(log, tmp_path):
    nextpick.evaluate(log, "popular", cache=tmp_path)
    (kept,) = tmp_path.iterdir()
    outcome = cache.read_outcome(kept)

    def write_and_read(_):
        cache.write_outcome(kept, outcome)
        return cache.read_outcome(kept).ranks.tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(write_and_read, range(40))) == [outcome.ranks.tolist()] * 40
    assert list(tmp_path.iterdir()) == [kept]


def test_a_cache_that_cannot_be_written_costs_no_result(log, tmp_path):
    (tmp_path / "file").touch()
    notes = []
    assert nextpick.evaluate(log, "popular", cache=tmp_path / "file", note=notes.append).best == "popular"
    assert "Cannot keep" in notes[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": "nope"}, "The models are: .*popular"),
        ({"models": []}, "at least one model"),
        ({"models": "epochs=2"}, "NAME:KEY=VALUE"),
        ({"models": "transitions:decay=1,oops"}, "NAME:KEY=VALUE"),
        ({"models": "popular:decay=1"}, "decay: no such setting"),
        ({"settings": {"oops": 1}}, "oops: no such setting.*horizon"),
        ({"sweep": {"oops": [1]}}, "oops: no such setting"),
        ({"sweep": {"horizon": [1, 0]}}, "horizon: Input should be greater"),
        ({"sweep": {"horizon": 2}}, "list of values"),
        ({"sweep": {"horizon": [1]}, "settings": {"horizon": 2}}, "both set and swept"),
        ({"split": "random"}, "time, last or ratio"),
        ({"split": "last", "test": walks()}, "Give one of them"),
        ({"log": walks().drop("time"), "split": "time"}, "needs times"),
        ({"log": walks(length=4), "split": "ratio"}, "5 events"),
        ({"log": walks(length=2), "split": "last"}, "too little to train on"),
        ({"log": walks().with_columns(time=1_700_000_000)}, "Try --split last"),
        ({"test": walks(length=1)}, "no history in the test log"),
        ({"test": walks().with_columns(item="x" + pl.col("item"))}, "none of the training log's items"),
        ({"k": 0}, "whole number from 1"),
        ({"seeds": 0}, "whole number from 1"),
        ({"seen": "maybe"}, "auto, keep or drop"),
        ({"against": "narm"}, "one of the models"),
    ],
)
def test_mistakes_are_named_before_any_training(log, runs, options, message):
    with pytest.raises(nextpick.InputError, match=message):
        nextpick.evaluate(**{"log": log, "models": SHUFFLED} | options)
    assert not runs
