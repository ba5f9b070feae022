"""Item and user vectors as Parquet, for a vector database. The dot product of two is the score."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextpick.data.ragged import chunks, pair_keys
from nextpick.data.writing import write_table
from nextpick.errors import InputError
from nextpick.recommender import Recommender

VECTORS_AT_ONCE = 8192
LISTS_COMPARED = 1000


def export_vectors(model: Recommender, folder: str | os.PathLike[str], *, new_visit: bool = False) -> dict[str, Any]:
    """Write items.parquet and users.parquet. An item's last number is its bias, and a user's is 1.

    For a model with a sparse part, the result says how much the lists and their quality change without it.
    """
    scorer, log = model.scorer, model.log
    if not scorer.width:
        raise InputError(f"The model {model.card.model} has no vectors. Export one with a network, such as narm.")
    numbers, bias = np.arange(len(log.items)), scorer.bias()
    vectors = [_vectors(scorer.rows(numbers[part]), bias[part]) for part in chunks(len(numbers), VECTORS_AT_ONCE)]
    items = pl.DataFrame([pl.Series("item", log.items.ids, pl.String), pl.concat(vectors, rechunk=False)])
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
        "width": scorer.width + 1,
        "seen": model.card.seen,
        "files": [str(file) for file in files],
        **_without_sparse_part(model),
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


def _without_sparse_part(model: Recommender) -> dict[str, Any]:
    """Quality comes from training. By now the counts hold every event, so no question could be asked fairly."""
    everyone = model.prefixes(model.log.histories)
    some = everyone[:: max(1, len(everyone) // LISTS_COMPARED)]
    queries, excluded = model.scorer.encode(some), model.excluded(some)
    if queries.sparse is None:
        return {}
    lists = [model.ranker.top(asked, 10, excluded) for asked in (queries, replace(queries, sparse=None))]
    full, alone = (pair_keys(best.rows, best.items) for best in lists)
    card, names = model.card, (model.card.model, f"{model.card.model}, vectors alone")
    quality = {name: card.quality[name] for name in names if name in card.quality}
    return {"overlap@10": len(np.intersect1d(full, alone)) / max(1, len(full)), "quality": quality}
