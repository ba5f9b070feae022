"""Stored logs, written tables, and the inspect and prepare commands."""

import json

import polars as pl
import pytest
import typer
from data.logs import log_of
from typer.testing import CliRunner

from nextpick.cli import data as commands
from nextpick.data.inspecting import inspect
from nextpick.data.preparing import prepare
from nextpick.data.stored import load_log, save_log
from nextpick.data.writing import write_table
from nextpick.errors import InputError


def run(*arguments: object):
    app = typer.Typer()
    app.command()(commands.inspect)
    app.command()(commands.prepare)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_damage_to_any_stored_file_is_a_plain_error(tmp_path):
    save_log(log_of("u a 1, u b 2", items=pl.DataFrame({"item": ["a"], "title": ["A"]})), tmp_path)
    for path in list(tmp_path.iterdir()):
        whole = path.read_bytes()
        for damaged in (whole[:-9], whole[:20] + b"\xff" + whole[21:]):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match="are damaged"):
                load_log(tmp_path)
        path.write_bytes(whole)
    assert load_log(tmp_path).catalogue.title("a") == "A"


@pytest.mark.parametrize(
    ("suffix", "read"), [("csv", pl.read_csv), ("parquet", pl.read_parquet), ("jsonl", pl.read_ndjson)]
)
def test_pieces_make_one_table(tmp_path, suffix, read):
    frame = pl.DataFrame({"item": ["a", "b,c", "é"], "rank": [1, 2, 3]})
    write_table(frame.iter_slices(2), tmp_path / "new" / f"lists.{suffix}")
    assert read(tmp_path / "new" / f"lists.{suffix}").equals(frame)


def test_csv_cells_cannot_run_as_formulas(tmp_path):
    risky, harmless = ["=1+1", "+SUM(A1)", "-2|cmd", "@A!B"], ["-5", "@ann", "a=b", "+49 30"]
    write_table(pl.DataFrame({"item": risky + harmless}), tmp_path / "lists.csv")
    assert (tmp_path / "lists.csv").read_text().splitlines()[1:] == [f"'{cell}" for cell in risky] + harmless


def test_a_failed_write_leaves_the_old_file(write, tmp_path):
    def pieces():
        yield pl.DataFrame({"item": ["a"]})
        raise OSError(28, "No space left on device")

    path = write("old")
    with pytest.raises(InputError, match="No space left"):
        write_table(pieces(), path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_prepare_writes_ids_verbatim_and_times_in_utc(write, tmp_path):
    path = write("Who;SKU;Date;Action\n007;=1+1;31.01.2024 11:00:00,5;Buy\n007;b;31.01.2024 10:00;view\n")
    result = run(
        "prepare", path, "--out", tmp_path / "out", "--user-col", "who", "--timezone", "Europe/Berlin", "--json"
    )
    assert json.loads(result.stdout)["events"] == 2
    assert "user = Who" in result.stderr
    assert (tmp_path / "out" / "events.csv").read_text().splitlines() == [
        "user,item,time,type",
        "007,b,2024-01-31T09:00:00Z,view",
        "007,=1+1,2024-01-31T10:00:00.500Z,buy",
    ]


def test_prepare_replaces_only_its_own_files(write, tmp_path):
    path = write("user,item,rating\nu,a,5\n", "events.csv")
    with pytest.raises(InputError, match="prepare did not write it"):
        prepare(path, tmp_path)
    assert prepare(path, tmp_path / "out") == prepare(path, tmp_path / "out")


def test_inspect_shows_text_as_typed(write):
    log = write("user,item,type\nu,[red]x[/],view\nu,\x1b[31m:smile:,buy\nu,c,cart\n")
    shown = run("inspect", log, "--event-type", "view", "--event-type", "buy").stdout
    for text in ("2 events, 1 users, 2 items", "[red]x[/]", r"\x1b[31m:smile:", "--event-type removed 1 of 3 rows."):
        assert text in shown


def test_every_prefix_of_a_session_is_a_sequence():
    (row,) = inspect(log_of("s a, s b, s c, s d, t a, t b, t c", "session item"))["statistics"]["sequences"]
    assert (row["training_sequences"], row["test_sequences"], row["mean_training_length"]) == (3, 2, 4 / 3)


def test_inspect_describes_a_catalogue_too(write):
    shown = run("inspect", write("1::Toy Story (1995)::Comedy\n2::Heat (1995)::Crime\n")).stdout
    assert "read as a catalogue" in shown
    assert "Categories: Comedy, Crime" in shown
