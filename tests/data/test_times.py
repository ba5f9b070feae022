import polars as pl
import pytest
from data.logs import log_of, sequences

from nextpick.data.reading import read_events
from nextpick.errors import InputError

MOMENT = 1_706_695_200  # 2024-01-31 10:00 UTC


def seconds(*written: str, **options) -> list[float]:
    frame = pl.DataFrame({"user": range(len(written)), "item": "a", "time": written})
    return (read_events(frame, **options).histories.times / 1e6).tolist()


@pytest.mark.parametrize(
    "spellings",
    [
        ["1706695200", "1706695200000", "1706695200000000", "1706695200000000000", "1706695200,0", "1,706,695,200"],
        ["2024-01-31T10:00:00Z", "2024-01-31 12:00+02:00", "2024-01-31 04:30:00 -0530", "2024/1/31 10:00:00 AM"],
        [
            "31.01.2024 10:00",
            "31/01/24 10:00",
            "31-01-2024, 10:00:00",
            "31/01/2024 11:00 +01:00",
            "31.1.2024 10:00:00,0",
        ],
        ["1/31/2024 10:00 AM", "01/31/24 10:00:00", "2024年1月31日 10:00", "2024.01.31 10:00", "2024/1/31 上午10:00"],
        ["31 Jan 2024 10:00", "January 31st, 2024 at 10:00 am", "31-Jan-24 10:00", "Wed, 31 Jan 2024 10:00:00 GMT"],
        ["Wed Jan 31 11:00:00 +0100 2024", "31/Jan/2024:10:00:00 +0000", "20240131T100000Z"],
        ["20240131100000", "202401311000"],
        ["45322.4166666667"],
    ],
    ids=lambda spellings: spellings[0],
)
def test_spellings_of_one_moment(spellings):
    assert seconds(*spellings) == [MOMENT] * len(spellings)


def test_order_is_by_time_then_by_file():
    log = log_of("u c 1700000060, u b 1700000001, u a 1700000000, u d 1700000060, u a 1700000060")
    assert sequences(log) == {"u": "a b c d a"}


def test_unclear_dates_name_the_column_and_the_option():
    with pytest.raises(InputError, match=r"column 'time'.*'01/02/2024'.*--time-format day-first"):
        seconds("01/02/2024", "03/02/2024")
    day = MOMENT - 36_000
    assert seconds("01/02/2024", time_format="day-first") == seconds("01.02.2024") == [day + 86_400]
    assert seconds("01/02/2024", time_format="%m/%d/%Y") == [day - 29 * 86_400]


def test_one_late_row_settles_the_order_for_all():
    assert seconds(*["02/01/2024"] * 3000, "01/31/2024")[0] == MOMENT - 36_000 + 86_400


def test_days_and_months_never_mix():
    with pytest.raises(InputError, match="'01/31/2024' is not a time"):
        seconds("30/01/2024", "31/01/2024", "01/31/2024")


def test_the_time_zone_applies_only_where_none_is_written():
    written = ["2024-01-31 18:00", "31.01.2024 18:00", "2024-01-31T10:00Z", "31.01.2024 10:00 UTC"]
    assert seconds(*written, timezone="Asia/Shanghai") == [MOMENT] * 4


def test_a_named_unit():
    assert seconds("1500", time_format="ms") == [1.5]
    with pytest.raises(InputError, match="neither one of day-first"):
        seconds("31/01/2024", time_format="DD/MM/YYYY")


def test_newest_first_reverses_ties_and_says_so():
    rows = "u d 2024-01-03, u c 2024-01-02, u b 2024-01-02, u a 2024-01-01, v y 2024-01-01, v x 2024-01-01"
    log = log_of(rows)
    assert sequences(log) == {"u": "a b c d", "v": "x y"}
    assert "newest first" in log.notes[1]
    assert sequences(log_of(rows, newest_first=False)) == {"u": "a c b d", "v": "y x"}
    assert sequences(log_of("u b -, u a -", newest_first=True)) == {"u": "a b"}


def test_a_date_and_milliseconds_within_the_session():
    rows = "1 u b 900 2016-05-09, 2 u d 20 2016-05-09, 1 u a 100 2016-05-09, 2 u c 10 2016-05-09, 3 u e 5 2016-05-10"
    assert sequences(log_of(rows, "session_id user_id item_id timeframe eventdate")) == {"u": "a b | c d | e"}


def test_a_date_and_a_clock():
    log = log_of("u b 31/01/2024 10:00, u a 31/01/2024 9:00", "user item date time")
    assert (log.histories.times // 10**6).tolist() == [MOMENT - 3600, MOMENT]


def test_two_likely_time_columns_need_the_option():
    rows, columns = "u a 2024-01-02 2024-01-03, u b 2024-01-01 2024-01-04", "user item created_at updated_at"
    with pytest.raises(InputError, match=r"created_at, updated_at.*--time-col"):
        log_of(rows, columns)
    assert sequences(log_of(rows, columns, time_col="created_at")) == {"u": "b a"}
    assert sequences(log_of(rows, "user item release_date signup_date")) == {"u": "a b"}
