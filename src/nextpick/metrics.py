"""Quality from the ranks of targets. Every metric gives one value for each question."""

from collections.abc import Sequence

import numpy as np

from nextpick.data.ragged import ItemLists, places


def per_question(ranks: np.ndarray, targets: ItemLists, ks: Sequence[int]) -> dict[str, np.ndarray]:
    """Recall, precision, MRR and NDCG at each k, and MAP over the whole ranking.

    >>> one_each = ItemLists(np.arange(4), np.zeros(3))
    >>> round(float(per_question(np.array([1.0, 2.0, 11.0]), one_each, [10])["ndcg@10"].mean()), 4)
    0.5436
    """
    rows, wanted = targets.rows, targets.lengths
    ranks = ranks[np.lexsort((ranks, rows))]
    place = places(rows) + 1  # among the question's targets, best first

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(rows, values, minlength=len(targets))

    values = {}
    for k in ks:
        hit = ranks <= k
        values[f"recall@{k}"] = total(hit) / wanted
        values[f"precision@{k}"] = total(hit) / k
        values[f"mrr@{k}"] = total((hit & (place == 1)) / ranks)
        values[f"ndcg@{k}"] = total(hit * gain(ranks)) / total((place <= k) * gain(place))
    return {**values, "map": total(place / ranks) / wanted}


def means(ranks: np.ndarray, targets: ItemLists, ks: Sequence[int]) -> dict[str, float]:
    return {name: float(values.mean()) for name, values in per_question(ranks, targets, ks).items()}


def gain(ranks: np.ndarray) -> np.ndarray:
    """NDCG's discount. Without a cut-off it is the steadiest measure here, so validation goes by it."""
    return 1 / np.log2(ranks + 1)


def coverage(listed: np.ndarray, n_items: int) -> float:
    """The share of the catalogue that appears in some list."""
    return len(np.unique(listed)) / n_items
