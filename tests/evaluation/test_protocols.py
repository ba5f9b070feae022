from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from evaluation.examples import NeedsTimes, Spy, named, walks, write_mix
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import nextpick
from nextpick.api import start_run
from nextpick.data.histories import Histories
from nextpick.data.log import Log
from nextpick.data.options import Thinning
from nextpick.data.ragged import offsets_of
from nextpick.data.thinning import ALL_SOURCES, thin
from nextpick.data.vocabulary import Vocabulary
from nextpick.evaluation import protocols
from nextpick.evaluation.entries import Entry
from nextpick.evaluation.protocols import Protocol
from nextpick.evaluation.runs import run_entry


def letters(**histories):
    """One event a minute, with everyone's last at the same moment."""
    rows = [
        (user, item, 1_700_000_000 + 60 * (at - len(items)))
        for user, items in histories.items()
        for at, item in enumerate(items)
    ]
    return nextpick.read_events(pl.DataFrame(rows, ["user", "item", "time"], orient="row"))


def spelled(questions, log):
    def word(items):
        return "".join(log.items[item] for item in items)

    each = (questions[row : row + 1] for row in range(len(questions)))
    return [f"{word(one.prefixes.copied().items)}>{word(one.targets.items)}" for one in each]


@pytest.mark.parametrize(
    ("split", "tested", "validated"),
    [
        ("last", ["abcdefghi>j", "abc>d"], ["abcdefgh>i", "ab>c"]),
        ("ratio", ["abcdefgh>ij"], ["abcdefg>h"]),
    ],
)
def test_validation_is_cut_like_the_test_part(split, tested, validated):
    protocol = Protocol.of(letters(ann="abcdefghij", bob="abcd", cy="a"), split)
    assert spelled(protocol.asked, protocol.tested) == tested
    assert spelled(protocol.hold_out(protocol.training.histories).questions, protocol.training) == validated


def test_time_asks_for_each_new_event_given_all_before_it():
    protocol = Protocol.of(letters(ann="abcdefghijklmnopqrst"))
    assert protocol.name == "time"
    assert spelled(protocol.asked, protocol.tested) == ["abcdefghijklmnopqr>s", "abcdefghijklmnopqrs>t"]
    validation = protocol.hold_out(protocol.training.histories).questions
    assert spelled(validation, protocol.training) == ["abcdefghijklmnop>q", "abcdefghijklmnopq>r"]


def test_a_test_log_asks_for_all_but_first_events():
    protocol = Protocol.of(letters(ann="abc"), test=letters(bob="cba", cy="b"))
    assert spelled(protocol.asked, protocol.tested) == ["c>b", "cb>a"]


def test_without_times_the_default_is_last():
    assert nextpick.evaluate(walks().drop("time"), "popular").split == "last"


def test_validation_is_bounded_and_the_rest_is_trained_on(monkeypatch):
    monkeypatch.setattr(protocols, "MOST_VALIDATION_TARGETS", 30)
    protocol = Protocol.of(nextpick.read_events(walks(noise=0)), "ratio")
    validation = protocol.hold_out(protocol.training.histories)
    assert (~validation.training).sum() == len(validation.questions.targets.items) == 33


def test_unseen_targets_are_counted_and_each_is_a_miss():
    found = nextpick.evaluate(
        letters(ann="abcdefghxy", bob="bcdefghiaz", cy="cdefghabci"), "popular", split="ratio", seen="keep"
    )
    assert (found.targets, found.unseen_targets) == (6, 3)
    assert found["popular"].metrics["recall@20"] == pytest.approx((0 + 1 / 2 + 1) / 3)


def test_the_minimums_never_filter_the_test_log():
    test = pl.DataFrame({"user": ["x", "x"], "item": ["i1", "i2"]})
    assert nextpick.evaluate(walks(), "popular", test=test, min_user_events=5, min_item_events=2).questions == 1


@st.composite
def mixes(draw):
    """Two sources in different eras, thinned. Each event's time is its own, so that it can be recognised."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    lengths = np.array([12, 12, *draw(st.lists(st.integers(1, 15), min_size=2, max_size=10))])
    sources = np.arange(len(lengths), dtype=np.int16) % 2
    times = rng.permutation(lengths.sum()) + 1000 * sources.repeat(lengths)
    rows = np.arange(len(lengths)).repeat(lengths)
    items = rng.integers(8, size=len(rows), dtype=np.int32)
    users = np.arange(len(lengths), dtype=np.int32)
    histories = Histories(offsets_of(lengths), items, times[np.lexsort((times, rows))], users=users, sources=sources)
    rules = {ALL_SOURCES: Thinning(above=3, keep=2)}
    names = {"items": "abcdefgh", "users": map(str, users), "sources": "AB"}
    return Log(thin(histories, rules), thinning=rules, **{key: Vocabulary(ids) for key, ids in names.items()})


@settings(max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(mixes(), st.sampled_from(["time", "last", "ratio"]))
def test_no_test_event_reaches_training(log, split):
    histories, cut = log.histories, protocols.CUTS[split](log.histories)
    if not len(cut.questions):
        return
    protocol = Protocol.of(log, split)
    Spy.forget()
    run_entry(protocol, Entry("spy", named(Spy), {}, {}), start_run(), "auto", 5)
    shown = np.concatenate([learned.times for learned in Spy.learned])
    prefixes = protocol.asked.prefixes
    for row, first in zip(prefixes.rows, prefixes.ends, strict=True):
        assert not np.isin(histories.times[first : histories.ends[row]], shown).any()

    # Nor does one sway which items exist, or which events are thinned.
    other = replace(histories, items=np.where(cut.training, histories.items, 0).astype(np.int32))
    training, unswayed = (
        protocol.training,
        Protocol.of(replace(log, histories=thin(other, log.thinning)), split).training,
    )
    assert training.items.ids == unswayed.items.ids
    assert training.histories.thinned.tolist() == unswayed.histories.thinned.tolist()


@pytest.mark.parametrize("split", ["time", "last", "ratio"])
def test_a_models_own_sessions_say_nothing_about_the_target(split):
    Spy.forget()
    nextpick.evaluate(walks(pause=1500), named(Spy), split=split)
    timed = [prefixes for prefixes in Spy.asked if prefixes.histories.times is not None]
    assert all(len(prefixes.histories.session_starts) > 100 for prefixes in timed)
    assert not any(prefixes.new_visit.any() for prefixes in Spy.asked)


def test_the_logs_own_sessions_announce_new_visits():
    Spy.forget()
    found = nextpick.evaluate(walks(pause=1500), named(Spy), session_gap="30m")
    assert all(prefixes.new_visit.any() for prefixes in Spy.asked[:2])  # validation, then the test
    assert "opens a session" in " ".join(found.protocol)


def test_quality_is_reported_without_times_where_that_matters():
    found = nextpick.evaluate(walks(), [named(NeedsTimes), "transitions"])
    result = found[named(NeedsTimes)]
    assert result.without_times.metrics["mrr@10"] < 0.2 < 0.5 < result.metrics["mrr@10"]
    assert found["transitions"].without_times is None


def test_quality_by_source_and_for_items_that_only_a_small_source_has(tmp_path):
    own = pl.when(pl.col("user") < "u3").then("own-" + pl.col("item")).otherwise("item")
    small = walks(seed=1, users=9, items=10, noise=0).with_columns(item=own, time=pl.col("time") + 10**10)
    recipe = write_mix(tmp_path, large=walks(noise=1), small=small)
    found = nextpick.evaluate(recipe, "transitions")
    sizes, scores = found.groups["source"], found["transitions"].breakdowns["source"]
    newest = small.sort("time").tail(18)
    assert {name: size.questions for name, size in sizes.items()} == {
        "large": 120,
        "small": 18,
        "items only in small": newest["item"].str.starts_with("own").sum(),
    }
    assert scores["items only in small"].metrics["mrr@10"] == 1 > 0.2 > scores["large"].metrics["mrr@10"]


def test_a_source_without_times_is_asked_for_each_last_event(tmp_path):
    found = nextpick.evaluate(write_mix(tmp_path, timed=walks(), untimed=walks().drop("time")), "popular")
    assert found.groups["source"]["untimed"].questions == walks()["user"].n_unique()


def test_a_source_without_questions_is_named(tmp_path):
    found = nextpick.evaluate(write_mix(tmp_path, long=walks(), single=walks().unique("user")), "popular")
    assert "No question comes from single" in " ".join(found.protocol)


@pytest.mark.parametrize("kind", ["history_length", "popularity"])
def test_breakdowns_add_up_to_the_whole(kind):
    found = nextpick.evaluate(walks(), "transitions", test=walks(seed=1, length=25, items=55))
    result = found["transitions"]
    hits = [
        size.questions * result.breakdowns[kind][name].metrics["recall@10"] for name, size in found.groups[kind].items()
    ]
    assert len(hits) > 2
    assert sum(hits) == pytest.approx(found.questions * result.metrics["recall@10"])
