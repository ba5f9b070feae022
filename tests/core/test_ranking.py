import numpy as np
import pytest

from nextpick.data.ragged import ItemLists
from nextpick.ranking import Queries, Ranker, tie_order


@pytest.mark.parametrize("n_items", [7, 5000])
def test_lists_and_ranks_equal_a_full_sort_ties_included(n_items):
    rng, count, k = np.random.default_rng(0), 40, 5
    table, bias = rng.integers(-2, 3, (n_items, 2)).astype("f4"), rng.integers(-1, 2, n_items).astype("f4")
    vectors, order = rng.integers(-2, 3, (count, 2)).astype("f4"), tie_order(map(str, range(n_items)))
    one_each = [
        ItemLists(np.arange(count + 1), rng.integers(n_items, size=count), np.full(count, 3, "f4")) for _ in "abc"
    ]
    sparse, excluded, targets = one_each
    allowed, blank, strangers = rng.random(n_items) < 0.8, rng.random(count) < 0.2, rng.integers(9, size=n_items)

    scores = vectors @ table.T + bias
    scores[range(count), sparse.items] += 3
    scores[blank] = strangers
    scores[range(count), excluded.items] = scores[:, ~allowed] = -np.inf
    full = [[item for item in order[np.argsort(-row[order], kind="stable")] if row[item] > -np.inf] for row in scores]

    ranker, queries = Ranker(table.__getitem__, bias, strangers, order), Queries(vectors, blank, sparse)
    best = ranker.top(queries, k, excluded, allowed)
    assert [items.tolist() for items in np.split(best.items, best.offsets[1:-1])] == [row[:k] for row in full]
    expected = [row.index(item) + 1 if item in row else np.inf for row, item in zip(full, targets.items, strict=True)]
    assert ranker.ranks(queries, targets, excluded, allowed).tolist() == expected
