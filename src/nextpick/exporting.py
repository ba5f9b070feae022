"""Item and user vectors as Parquet, for a vector database. The dot product of two is the score."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextpick import metrics
from nextpick.data.ragged import chunks
from nextpick.data.splits import validation_slice
from nextpick.data.writing import write_table
from nextpick.errors import InputError
from nextpick.recommender import Recommender

VECTORS_AT_ONCE = 8192
QUESTIONS = 5000
FIGURES = ("recall@20", "ndcg@20")


def export_vectors(model: Recommender, folder: str | os.PathLike[str], *, new_visit: bool = False) -> dict[str, Any]:
    """Write items.parquet and users.parquet. An item's last number is its bias, and a user's is 1.

    For a model with a sparse part, the result has the quality with and without it.
    """
    table, log = model.scorer.table(), model.log
    if not table.shape[1]:
        raise InputError(f"The model {model.card.model} has no vectors. Export one with a network, such as narm.")
    items = pl.DataFrame([pl.Series("item", log.items.ids, pl.String), _vectors(table, model.scorer.bias())])
    if log.catalogue is not None:
        allowed = model.allowed()
        titles = pl.Series("title", [*map(model.title, log.items)], pl.String)
        items = items.with_columns(titles, available=True if allowed is None else pl.Series(allowed))
    files = [Path(folder) / "items.parquet", Path(folder) / "users.parquet"]
    owners = log.users.ids or log.owners
    write_table(items, files[0])
    write_table(_owners(model, owners, new_visit), files[1])
    return {
        "items": len(items),
        "users": pl.scan_parquet(files[1], glob=False).select(pl.len()).collect().item(),
        "width": table.shape[1] + 1,
        "seen": model.card.seen,
        "files": [str(file) for file in files],
        **_quality(model),
    }


def _owners(model: Recommender, owners: Sequence[str], new_visit: bool) -> Iterator[pl.DataFrame]:
    """Someone about whom the model has nothing to go on has no vector: they get the popular list."""
    prefixes = model.prefixes(model.log.histories, new_visit)[: len(owners)]
    for part in chunks(len(owners), VECTORS_AT_ONCE):
        queries = model.scorer.encode(prefixes[part])
        ids = pl.Series(model.log.key, owners[part], pl.String)
        yield pl.DataFrame([ids, _vectors(queries.vectors, np.ones(len(queries)))]).filter(~queries.blank)


def _vectors(numbers: np.ndarray, last: np.ndarray) -> pl.Series:
    return pl.Series("vector", np.column_stack([numbers, last]).astype(np.float32))


def _quality(model: Recommender) -> dict[str, Any]:
    questions = validation_slice(model.log.histories, model.scorer.config.horizon).questions.at_most(QUESTIONS)
    queries = model.scorer.encode(questions.prefixes)
    if queries.sparse is None or not len(questions):
        return {}
    quality, excluded = {}, model.excluded(questions.prefixes)
    for name, asked in {"full model": queries, "vectors alone": replace(queries, sparse=None)}.items():
        means = metrics.means(model.ranker.ranks(asked, questions.targets, excluded), questions.targets, (20,))
        quality[name] = {figure: means[figure] for figure in FIGURES}
    return {"quality": quality, "questions": len(questions)}
