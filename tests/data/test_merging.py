import polars as pl
import pytest
from data.logs import log_of, random_events, sequences, table

from nextpick.data.merging import erase_users, merge
from nextpick.data.reading import read_events
from nextpick.data.stored import load_log, save_log


@pytest.mark.parametrize("seed", range(2))
def test_overlapping_parts_merge_into_the_whole(seed):
    frame = random_events(seed)
    old, new = read_events(frame.head(300), session_gap="2h"), read_events(frame.slice(200))
    log, fresh = merge(old, new)
    assert sequences(log) == sequences(read_events(frame, session_gap="2h"))
    assert sorted(log.histories.times[fresh] // 10**6) == sorted(frame["time"][300:])
    assert (log.items.ids[: len(old.items)], log.users.ids[: len(old.users)]) == (old.items.ids, old.users.ids)
    again, fresh = merge(log, new)
    assert not fresh.any()
    assert table(again).equals(table(log))


def test_the_nth_occurrence_is_its_own_event():
    log, fresh = merge(log_of("u a 1, u b 1, u a 1"), log_of("u a 1, u a 1, u a 1, v a 1"))
    assert (sequences(log), fresh.tolist()) == ({"u": "a b a a", "v": "a"}, [False, False, False, True, True])


@pytest.mark.parametrize(("new", "expected"), [("abcde", "a b c d e"), ("ab", "a b c"), ("cd", "a b c c d")])
def test_without_times_a_history_grows_or_goes_on_once(new, expected):
    old, new = (read_events(pl.DataFrame({"user": "u", "item": list(items)})) for items in ("abc", new))
    log, _ = merge(old, new)
    assert sequences(log) == sequences(merge(log, new)[0]) == {"u": expected}


def untimed(**histories):
    rows = [(user, item) for user, items in histories.items() for item in items]
    return read_events(pl.DataFrame(rows, ["user", "item"], orient="row"))


def test_without_times_one_owners_chance_repeat_is_a_new_event():
    old, day = untimed(ann="abc", bo="de", cy="fg"), untimed(ann="ax", bo="e", cy="y")
    log, fresh = merge(old, day)
    assert (sequences(log), fresh.sum()) == ({"ann": "a b c a x", "bo": "d e e", "cy": "f g y"}, 4)
    assert not merge(log, day)[1].any()


def test_without_times_a_whole_log_adds_only_what_a_minimum_took_out_and_what_is_new():
    old, whole = untimed(ann="ab", bo="ba"), untimed(ann="axbc", bo="ybaa")
    log, _ = merge(old, whole)
    assert sequences(log) == {"ann": "a b x c", "bo": "b a y a"}
    assert not merge(log, whole)[1].any()


def test_without_times_an_older_update_can_be_run_again():
    log, *days = (untimed(**{f"u{n}": items for n in range(60)}) for items in ("ab", "cd", "ef"))
    for day in (*days, *days):
        log, _ = merge(log, day)
    assert set(sequences(log).values()) == {"a b c d e f"}


def test_a_session_log_gains_users_times_and_types():
    new = log_of("- s c 5 buy, ann t a 6 view", "user session item time type")
    log, fresh = merge(log_of("s a, s b", "session item"), new)
    assert list(sequences(log).items()) == [("ann", "a"), ("s", "a b c")]
    assert table(log)["type"].to_list() == ["view", None, None, "buy"]
    assert fresh.tolist() == [True, False, False, True]


def test_the_catalogue_is_refreshed():
    old = log_of("u a 1", items=pl.DataFrame({"item": ["a", "z"], "title": ["A", "Z"]}))
    new = log_of("u a 2", items=pl.DataFrame({"item": ["a"], "available": [False]}))
    catalogue = merge(old, new)[0].catalogue
    assert (catalogue.title("a"), catalogue.title("z"), catalogue.unavailable) == ("A", "Z", ["a"])


def test_an_erased_user_leaves_no_trace_and_items_keep_their_numbers(tmp_path):
    old = log_of("ann s1 a 1, bo s2 b 2, cy s3 c 3, - s4 a 4", "user session item time")
    log, stayed = erase_users(old, ["bo", "nobody"])
    save_log(log, tmp_path)
    log = load_log(tmp_path)
    assert (sequences(log), stayed.tolist()) == ({"ann": "a", "cy": "c", "s4": "a"}, [0, 2])
    assert (log.items.ids, log.sessions.ids) == (["a", "b", "c"], ["s4", "s1", "s3"])
