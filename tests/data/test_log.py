"""Owners, sessions, filters, thinning and subsets."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from data.logs import log_of, random_events, sequences, table

from nextpick.data import sessions, spilling
from nextpick.data.files import arrays, ordering
from nextpick.data.histories import NO_TIME, SECOND, Histories
from nextpick.data.options import Thinning
from nextpick.data.reading import read_events
from nextpick.data.sessions import SessionRule
from nextpick.data.splits import by_time, validation_slice
from nextpick.data.thinning import ALL_SOURCES, thin, thinned_events

VISITS = "NA s9 a 1, ann s1 b 2, - s2 c 3, ann s3 d 4, NA s9 e 5, bo s4 a 6, ann - f 7"


def test_users_come_first_then_each_anonymous_session():
    log = log_of(VISITS, "user session item time")
    assert list(sequences(log).items()) == [("ann", "b | d | f"), ("bo", "a"), ("s9", "a e"), ("s2", "c")]
    assert log.histories.users.tolist() == [0, 1, -1, -1]
    assert log.summary() == {"events": 7, "users": 2, "items": 6, "sessions": 6}
    assert log.user_indices(["bo", "s9"]).tolist() == [1, -1]


def test_sessions_alone_stand_in_file_order():
    log = log_of("9 a, 10 b, 2 c, 9 a", "session item")
    assert (log.key, log.owners, log.histories.users) == ("session", ["9", "10", "2"], None)


def test_repeats_stay_and_types_decide_what_is_seen():
    log = log_of("u a 1 View, u a 2 view, u b 3 view, u b 3 Purchase", "user item time event", seen_type="PURCHASE")
    assert sequences(log) == {"u": "a a b b"}
    assert log.counts_as_seen(log.histories).tolist() == [False, False, False, True]


def test_filters_count_what_they_remove(write):
    path = write("user;item;rating;type\nu;a;4,5;view\nu;b;3,5;view\nu;;;login\nu;c;4;Buy\nu;d;;buy\n")
    log = read_events(path, min_rating=4, event_type="view,buy")
    assert sequences(log) == {"u": "a c"}
    assert log.report.removed == {"--event-type": 1, "--min-rating": 2}


@pytest.mark.parametrize("seed", range(2))
def test_minimums_agree_with_a_plain_loop(seed):
    frame = random_events(seed)
    log, rounds = read_events(frame, min_item_events=6, min_user_events=11), 0
    while len(kept := frame.filter(pl.len().over("item") >= 6, pl.len().over("user") >= 11)) < len(frame):
        frame, rounds = kept, rounds + 1
    assert rounds > 1
    assert sequences(log) == sequences(read_events(frame))
    assert sum(log.report.removed.values()) == 600 - len(frame)


def test_a_pause_longer_than_the_gap_opens_a_session():
    log = log_of("u a 0, u b 1800, u c 3601, v a 3602", session_gap="30m")
    assert sequences(log) == {"u": "a b | c", "v": "a"}
    assert table(log)["session"].to_list() == ["u#1", "u#1", "u#2", "v#1"]
    assert [log.session_rule.opens_visit(0, now * SECOND) for now in (-5000, 1800, 1801)] == [False, False, True]


def test_calendar_days_follow_the_zone_and_its_summer_time():
    rows = "u a 2024-03-30T22:59Z, u b 2024-03-30T23:00Z, u c 2024-03-31T21:59Z, u d 2024-03-31T22:00Z"
    assert sequences(log_of(rows, session_gap="day", timezone="Europe/Berlin")) == {"u": "a | b c | d"}
    assert sequences(log_of(rows, session_gap="day", timezone="America/Los_Angeles")) == {"u": "a b | c d"}


@pytest.mark.parametrize("rule", [SessionRule(gap=SECOND), SessionRule()])
def test_an_event_without_a_time_opens_no_session(rule):
    times = np.array([NO_TIME, 0, NO_TIME, 10**12, 10**13])
    assert rule.cut(Histories(np.array([0, 5, 5]), np.zeros(5, np.int32), times)).session_starts.tolist() == [0, 4]
    assert not rule.opens_visit(NO_TIME, 10**15)


def test_thinning_keeps_the_stated_number_of_random_events():
    items = np.random.default_rng(0).permutation(np.repeat([0, 1, 3], [1000, 1001, 5000]))
    thinned = thinned_events(items, Thinning())
    assert np.bincount(items[~thinned]).tolist() == [1000, 520, 0, 600]
    assert 250 < (~thinned[items == 3][:2500]).sum() < 350
    assert (thinned == thinned_events(items, Thinning())).all()
    assert (thinned != thinned_events(items, Thinning(seed=1))).any()


@pytest.mark.parametrize("seed", range(2))
def test_no_test_event_reaches_training_or_sways_its_thinning(seed):
    frame, rules = random_events(seed), {ALL_SOURCES: Thinning(above=20, keep=10, plus_one_in=5)}
    log = read_events(frame, session_gap="2h")
    log = replace(log, histories=thin(log.histories, rules), thinning=rules)
    training = log.subset(by_time(log.histories).training)
    past = frame.sort("time").head(540)
    assert sequences(training) == sequences(read_events(past, session_gap="2h"))
    counts = table(training).group_by("item").agg(n=pl.len(), kept=(~pl.col("thinned")).sum())
    assert all(kept == (10 + n // 5 if n > 20 else n) for _, n, kept in counts.rows())


def test_a_subset_forgets_what_it_emptied():
    log = log_of(VISITS, "user session item time")
    part = log.subset(np.array([False, False, False, True, False, False, True]))
    assert table(part).select("user", "session", "item").rows() == [("bo", "s4", "a"), (None, "s2", "c")]
    assert (part.items.ids, part.sessions.ids, part.histories.users.tolist()) == (["a", "c"], ["s2", "s4"], [0, -1])


def test_large_logs_are_sorted_in_pieces_in_mapped_files(monkeypatch):
    options = {"session_gap": "2h", "min_item_events": 8}
    expected = table(read_events(random_events(0), **options))
    monkeypatch.setattr(spilling, "MAPPED_FROM", 1)
    for module in (spilling, sessions):
        monkeypatch.setattr(module, "ENTRIES_AT_ONCE", 7)
    monkeypatch.setattr(ordering, "CHUNK_EVENTS", 16)
    monkeypatch.setattr(arrays, "BATCH_ROWS", 50)
    log = read_events(random_events(0), **options)
    assert table(log).equals(expected)
    trained_on = log.histories.where(validation_slice(log.histories).training)
    for part in (log.histories, trained_on):
        assert all(isinstance(array.base, np.memmap) for array in (part.items, part.times, part.sessions))


def test_logs_and_commands_import_no_heavy_library():
    code = "import sys, nextpick.data.reading, nextpick.cli.data; print({'duckdb', 'polars', 'torch'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
