"""The parts of the Python interface and of the folder that are the same for every model."""

from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from contract.kit import chain_log, cycle_log, trained

import nextpick


@pytest.fixture
def model():
    return trained("transitions", cycle_log)


def test_events_are_put_in_time_order(model):
    times = [datetime(2024, 1, 1, 0, 2, tzinfo=UTC), "2024-01-01T01:00:00+01:00", 1_704_067_260_000]
    events = [{"item": item, "time": time} for item, time in zip("cab", times, strict=True)]
    assert model.recommend(events) == model.recommend(["a", "b", "c"])


def test_every_form_of_a_batch_gives_the_same_lists(model):
    frame = pl.DataFrame({"user": ["x", "y", "x"], "item": ["a", "d", "b"]})
    expected = model.recommend_batch({"x": ["a", "b"], "y": ["d"]}, k=2)
    assert expected.filter(rank=1)["item"].to_list() == ["c", "a"]
    assert model.recommend_batch(frame, k=2).equals(expected)
    assert model.recommend_batch(frame.to_pandas(), k=2).equals(expected)
    assert model.recommend_batch([["a", "b"], ["d"]], k=2).drop("session").equals(expected.drop("user"))
    assert model.recommend_batch({}).is_empty()


def test_none_is_no_filter(model):
    assert model.recommend(["a"], allow=None, deny=None, category=None) == model.recommend(["a"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"history": [1.5]}, "is no id"),
        ({"history": [{"id": "a"}]}, "An event has an item"),
        ({"history": [{"item": "a", "time": "noon"}]}, "is no time"),
        ({"history": pl.DataFrame({"item": ["a"]}).to_pandas()}, "recommend_batch"),
        ({"k": 2.5}, "whole number"),
        ({"category": "Drama"}, "no catalogue"),
    ],
)
def test_refusals(model, arguments, message):
    with pytest.raises(nextpick.InputError, match=message):
        model.recommend(**arguments)


def test_saving_again_replaces_the_model(model, tmp_path):
    trained("popular", chain_log).save(tmp_path)
    model.save(tmp_path)
    assert nextpick.load(tmp_path).card.model == "transitions"
    assert len(list(tmp_path.glob("version-*"))) == 1


def test_a_failed_save_leaves_the_old_model(model, tmp_path, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    model.save(tmp_path)
    before = sorted(tmp_path.rglob("*"))
    monkeypatch.setattr(Path, "write_text", full_disk)
    with pytest.raises(nextpick.InputError, match="No space left"):
        trained("popular", chain_log).save(tmp_path)
    assert sorted(tmp_path.rglob("*")) == before
    assert nextpick.load(tmp_path).recommend(["a"]) == model.recommend(["a"])
