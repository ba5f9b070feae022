"""The manual's examples run as written, on a generated log laid out like MovieLens."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import nextpick
from nextpick.serving.store import Store

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.M | re.S)


@pytest.fixture(autouse=True)
def movielens(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    rng, films = np.random.default_rng(0), np.arange(290, 330)
    ratings = {
        "userId": np.arange(1, 51).repeat(8),
        "movieId": films[(np.arange(50)[:, None] + np.arange(8)).ravel() % len(films)],
        "rating": rng.integers(2, 6, size=400),
        "timestamp": 1_700_000_000 + np.sort(rng.integers(10**6, size=(50, 8))).ravel(),
    }
    pl.DataFrame(ratings).write_csv("ratings.csv")
    titles = ["Pulp Fiction (1994)" if film == 296 else f"Film {film} (1990)" for film in films]
    pl.DataFrame({"movieId": films, "title": titles, "genres": ["Comedy", "Crime|Drama"] * 20}).write_csv("movies.csv")


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/evaluation.md"])
def test_python_examples(page):
    examples = blocks(page, "python")
    assert examples
    exec(compile("\n".join(examples), page, "exec"), {})


def commands(page):
    """The page's calls of nextpick, but for two that have tests of their own."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    calls = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("nextpick ")]
    return [arguments for arguments in calls if arguments[0] not in ("demo", "serve")]


@pytest.mark.parametrize("page", ["README.md", "docs/commands.md", "docs/input.md", "docs/evaluation.md"])
def test_command_examples(cli, page):
    for name in ("log.csv", "train.csv", "test.csv"):
        shutil.copy("ratings.csv", name)
    assert commands(page)
    for arguments in commands(page):
        assert cli(*arguments).out


def test_the_daily_loop(cli):
    ratings = pl.read_csv("ratings.csv")
    ratings.head(390).write_csv("events.csv")
    ratings.tail(10).write_csv("today.csv")
    shutil.copy("movies.csv", "items.csv")
    Store("model.db", create=True).database.close()  # as `serve` does
    for arguments in commands("docs/operating.md"):
        assert cli(*arguments).out
    for page in ("docs/operating.md", "docs/serving.md"):
        exec(compile("\n".join(blocks(page, "python")), page, "exec"), {"nextpick": nextpick})
    assert nextpick.load("model").log.histories.n_events == 400


def test_the_example_of_adding_a_model_learns(cli, tmp_path, monkeypatch):
    (tmp_path / "last_item.py").write_text(blocks("docs/architecture.md", "python")[0])
    monkeypatch.setattr("sys.path", [*sys.path])  # `train` adds the current folder
    cli("train", "ratings.csv", "--out", "model", "--model", "last_item:LastItem")
    assert cli("recommend", "model", "296", "--json").json["items"][0]["item"] == "297"
