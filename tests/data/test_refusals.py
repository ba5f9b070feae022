"""Each refusal names its cause and a remedy."""

from dataclasses import replace

import pytest
from data.logs import log_of, random_events, sequences

from nextpick.data import limits
from nextpick.data.files import arrays
from nextpick.data.files.table import Table
from nextpick.data.reading import read_events
from nextpick.errors import InputError

HEAD = 'Export\n\nuser,item,time,note\nann,a,1700000000,"two\nlines"\n\n'
DAMAGE = {
    "ann,,1700000001,x": "row 6, column 'item': the item is blank",
    "ann,b,soon,x": "row 6, column 'time': 'soon' is not a time",
    "ann,b,,x": "row 6, column 'time': the time is blank",
    ",b,1700000001,x": "row 6, column 'user': the user is blank",
    "ann,b": "row 6: the row ends before the column 'time'",
    "ann,b,1700000001,x,y": "row 6: the row goes on after the last column",
    f"ann,{'b' * 3000},1700000001,x": "row 6, column 'item': the id is longer than the limit of 2,048 bytes",
}


@pytest.mark.parametrize("row", DAMAGE, ids=lambda row: row[:20])
def test_a_damaged_row_is_found(write, row):
    with pytest.raises(InputError, match=rf"log\.csv, {DAMAGE[row]}.*--skip-bad-rows"):
        read_events(write(f"{HEAD}{row}\nann,c,1700000002,x\n"))


def test_damaged_rows_can_be_skipped_and_are_counted(write):
    log = read_events(write(HEAD + "\n".join(DAMAGE) + "\nann,c,1700000002,x\n"), skip_bad_rows=True)
    assert sequences(log) == {"ann": "a c"}
    assert log.notes[-1] == "--skip-bad-rows removed 7 of 9 rows, more than half."


def test_a_damaged_json_line(write):
    path = write('{"user": 1, "item": 2}\n{"user": 1, "it\n{"user": 1, "item": 3}\n', "log.jsonl")
    with pytest.raises(InputError, match=r"log\.jsonl, row 2\b.*--skip-bad-rows"):
        read_events(path)
    log = read_events(path, skip_bad_rows=True)
    assert (sequences(log), log.report.removed) == ({"1": "2 3"}, {"--skip-bad-rows": 1})


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("log.csv", "\n", {}, "is empty"),
        ("log.jsonl", "", {}, "is empty"),
        ("log.csv", "user,item\n", {}, "has a header but 0 rows"),
        ("log.csv", "user,thing\n1,2\n", {}, "no item column. Its columns are: user, thing.*--item-col"),
        ("log.csv", "item,time\n1,2\n", {}, "no user or session column"),
        ("log.csv", "ann,apple\nbo,pear\n", {}, "no header.*--columns"),
        ("log.csv", "user,item,month,day\n1,2,3,4\n", {}, "the day and the month in separate columns"),
        ("log.csv", "user,item\n1,2\n", {"time_col": "when"}, "no column 'when' for --time-col"),
        ("log.csv", "user,item\n1,2\n", {"session_gap": "1h"}, "--session-gap needs times"),
        ("log.csv", "user,item\n1,2\n", {"min_rating": 3}, "--min-rating needs a rating column"),
        ("log.csv", "user,item,rating\n1,2,1\n", {"min_rating": 3}, "--min-rating removed 1 of 1 rows"),
        ("log.csv", "user,item\n1,2\n1,3\n", {"min_item_events": 2}, "--min-item-events removed 2 of 2 rows"),
        ("log.csv", "user,item,type\n1,2,view\n", {"event_type": "buy"}, "type buy. The types are: view"),
        ("log.csv", "user,item,type\n1,2,view\n", {"seen_type": "buy"}, "type buy.* The types are: view"),
        ("log.csv.gz", "user,item\n", {}, "Cannot read"),
        ("log.parquet", "user,item\n", {}, "Cannot read"),
        ("log.xlsx", "user,item\n", {}, "Cannot read"),
        ("log.csv", "", {"user_column": "a"}, "Unknown option 'user_column'. The valid ones are: user_col"),
        ("log.csv", "", {"session_gap": "30"}, "session_gap: '30' is no length of time"),
        ("log.csv", "", {"timezone": "Mars"}, "'Mars' is no time zone"),
        ("log.csv", "", {"encoding": "rot13"}, "'rot13' is no text encoding"),
    ],
)
def test_messages(write, name, text, options, message):
    with pytest.raises(InputError, match=message):
        read_events(write(text, name), **options)


def test_paths_that_are_no_file(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        read_events(tmp_path)
    with pytest.raises(InputError, match="There is no file"):
        read_events(tmp_path / "*.csv")


def test_one_event_per_user_reads_but_cannot_be_learned_from():
    with pytest.raises(InputError, match="there are 2 events, and each user has only one"):
        log_of("u a 1, v b 2").check_learnable()


@pytest.mark.parametrize("name", ["EVENTS", "ITEMS", "HISTORY"])
def test_limits(monkeypatch, name):
    lowered = replace(getattr(limits, name), most=2)
    monkeypatch.setattr(limits, name, lowered)
    monkeypatch.setitem(arrays.ID_LIMITS, "item", limits.ITEMS)
    with pytest.raises(InputError, match=f"has 3 {lowered.what}, and the limit is 2"):
        log_of("u a 1, u b 2, u c 3")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_too_many_events_are_refused_before_they_are_parsed(monkeypatch, tmp_path, suffix):
    monkeypatch.setattr(limits, "EVENTS", replace(limits.EVENTS, most=300))
    monkeypatch.delattr(Table, "copy")
    getattr(random_events(0), f"write_{suffix}")(path := tmp_path / f"log.{suffix}")
    with pytest.raises(InputError, match="the limit is 300"):
        read_events(path)
