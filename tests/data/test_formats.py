"""A file as people save it reads as the clean one does."""

import gzip
import json
from datetime import datetime

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from data.logs import random_events, sequences, table

from nextpick.data.reading import read_events
from nextpick.errors import InputError

ROWS = "ann,b,1700000060\nann,007,1700000001\nbo,7,1700000000\nbo,b,1700000005\n"
CLEAN = "user,item,time\n" + ROWS
EXPECTED = {"ann": "007 b", "bo": "7 b"}
IDS = ["0", "007", "7", "NA", "null", "[PAD]", "9007199254740993", "é/1", "霸王别姬", "#1", "'a", 'x,"y"', "2024-01-01"]

VARIANTS = {
    "semicolons, BOM and CRLF": "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
    "tabs and mixed line ends": CLEAN.replace(",", "\t").replace("\n", "\r", 2),
    "padding and blank rows": CLEAN.replace(",", " , ").replace("\n", "\n\n  \n,,\n"),
    "title rows": "Export of 1 May,,\nCreated by:,Ann,\n\n" + CLEAN,
    "quotes and a final separator": '"user","item","time","note",\n' + ROWS.replace("\n", ',"a, b\nc",\n'),
    "spelled names": "User ID,Product-ID,Timestamp (UTC)\n" + ROWS,
    "a name that sounds like a time": "visitorid,sku,viewedAt\n" + ROWS,
    "Chinese names": "用户,电影ID,评分时间\n" + ROWS,
    "RecBole": ("user_id:token,item_id:token,timestamp:float\n" + ROWS).replace(",", "\t"),
    "MovieLens": ROWS.replace(",17", ",5,17").replace(",", "::"),
    "spaces and no header": ROWS.replace(",", " "),
    "files joined end to end": CLEAN.replace("bo,7", "user,item,time\nbo,7"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_text_variants(write, name):
    assert sequences(read_events(write(VARIANTS[name]))) == EXPECTED


def save(frame: pl.DataFrame, path):
    if path.suffix == ".gz":
        path.write_bytes(gzip.compress(frame.write_csv().encode()))
    else:
        writers = {".csv": "csv", ".parquet": "parquet", ".jsonl": "ndjson", ".json": "json", ".xlsx": "excel"}
        getattr(frame, f"write_{writers[path.suffix]}")(path)
    return path


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".parquet", ".jsonl", ".json", ".xlsx"])
def test_no_format_changes_ids_or_sequences(tmp_path, suffix):
    frame = pl.concat([random_events(0), pl.DataFrame({"user": "NA", "item": IDS, "time": range(len(IDS))})])
    log = read_events(save(frame, tmp_path / f"log{suffix}"))
    assert sequences(log)["NA"] == " ".join(IDS)
    assert table(log).equals(table(read_events(frame)))


@pytest.mark.parametrize("seed", range(3))
def test_shuffling_rows_with_distinct_times_changes_nothing(seed):
    frame = random_events(seed)
    expected = dict(frame.sort("time").group_by("user").agg(pl.col("item").str.join(" ")).rows())
    log = read_events(frame.sample(fraction=1, shuffle=True, seed=seed))
    assert sequences(log) == expected
    assert log.items.ids == sorted(set(frame["item"]))


def test_pandas_numbers_mean_their_decimal_text():
    frame = pd.DataFrame({"user": [1, None, 1], "session": [5, 6, 5], "item": [9007199254740993, 2, "x"]})
    frame["time"] = pd.to_datetime(["2024-01-02", "2024-01-01", "2024-01-01"]).tz_localize("Asia/Tokyo")
    assert sequences(read_events(frame.set_index("session"))) == {"1": "x 9007199254740993", "6": "2"}


def test_one_record_per_session(write):
    nested = [
        {"session": 0, "events": [{"aid": 5, "ts": 1659304800025, "type": "carts"}, {"aid": 6, "ts": 1659304800000}]}
    ]
    log = read_events(write("\n".join(map(json.dumps, nested)), "log.jsonl"))
    assert table(log).select("session", "item", "type").rows() == [("0", "6", None), ("0", "5", "carts")]
    assert sequences(read_events(pl.DataFrame({"user": ["a"], "items": [[3, 1, 2]]}))) == {"a": "3 1 2"}


def test_a_json_key_that_first_appears_late_is_read(write):
    lines = ['{"session": "s", "item": 1}\n'] * 30_000 + ['{"session": "t", "user": {"id": 7}, "item": 2}\n']
    assert read_events(write("".join(lines), "log.jsonl")).owners == ["7", "s"]


def test_a_spreadsheet_with_a_cover_a_title_and_real_dates(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx", {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        book.add_worksheet().write(0, 0, "Read me")
        sheet = book.add_worksheet()
        sheet.write(0, 1, "Sales")
        sheet.write_row(2, 1, ["Customer", "SKU", "Date", "Time"])
        sheet.write_row(3, 1, [1, 20, datetime(2024, 1, 2), datetime(2024, 1, 2, 11).time()])
        sheet.write_row(4, 1, [1, "007", datetime(2024, 1, 2), datetime(2024, 1, 2, 9).time()])
    log = read_events(tmp_path / "log.xlsx")
    assert sequences(log) == {"1": "007 20"}
    assert log.histories.times[0] == 1_704_186_000 * 10**6


def test_a_glob_is_read_in_natural_order_and_folder_names_are_no_columns(write, tmp_path):
    write("user,item\nann,late\n", "user=7/part-10.csv")
    write("user,item,time\n", "user=7/part-1.csv")
    write("Item;User\nearly;ann\n", "user=7/part-9.csv")
    assert sequences(read_events(tmp_path / "user=7" / "*.csv")) == {"ann": "early late"}


def test_a_long_file_keeps_its_order(tmp_path):
    frame = pl.select(item=pl.int_range(400_000) % 1009, note=pl.lit("x" * 50)).with_columns(session=pl.lit("s"))
    log = read_events(save(frame, tmp_path / "log.csv"))
    assert (pl.Series(log.items.ids).cast(pl.Int64)[log.histories.items] == frame["item"]).all()


def test_other_encodings_need_the_option(write):
    path = write("用户,电影\n甲,霸王别姬\n", encoding="gbk")
    with pytest.raises(InputError, match=r"not utf-8 text.*--encoding"):
        read_events(path)
    assert sequences(read_events(path, encoding="gbk")) == {"甲": "霸王别姬"}


def test_options_name_the_columns(write):
    log = read_events(write("who,what,then\n" + ROWS), user_col="Who", item_col="what", time_col="then")
    assert sequences(log) == EXPECTED
    assert log.notes == ["Columns: user = who, item = what, time = then."]
    log = read_events(write("a,x,s1\nb,y,s1\n"), columns="item,colour,session")
    assert sequences(log) == {"s1": "a b"}


def test_ids_that_look_mistaken_stay_as_written_with_a_note(write):
    log = read_events(write("user,item,time\nNA,7.0,1700000000\n"))
    assert sequences(log) == {"NA": "7.0"}
    assert "which is another id than '7'" in log.notes[1]
    assert "'NA' counts as one user" in log.notes[2]
