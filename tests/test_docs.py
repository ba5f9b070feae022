"""The manual's examples run as written, on a generated log laid out like MovieLens."""

import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest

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


def test_python_examples():
    pages = {page: blocks(page, "python") for page in ("README.md", "docs/python.md")}
    assert pages["docs/python.md"]
    for page, examples in pages.items():
        exec(compile("\n".join(examples), page, "exec"), {})


def test_command_examples(cli):
    lines = [shlex.split(line, comments=True) for line in "".join(blocks("docs/commands.md", "sh")).splitlines()]
    examples = [arguments for _, *arguments in lines if arguments[0] != "demo"]  # which has a test of its own
    assert len(examples) > 5
    for arguments in examples:
        assert cli(*arguments).out


def test_the_example_of_adding_a_model_learns(cli, tmp_path, monkeypatch):
    (tmp_path / "last_item.py").write_text(blocks("docs/architecture.md", "python")[0])
    monkeypatch.syspath_prepend(tmp_path)
    cli("train", "ratings.csv", "--out", "model", "--model", "last_item:LastItem")
    assert cli("recommend", "model", "296", "--json").json["items"][0]["item"] == "297"
