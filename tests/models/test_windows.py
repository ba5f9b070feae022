"""Windows, negatives, new users, and DdosRec's baselines."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from models.window_kit import batch_of, histories_of, network_of
from torch.nn import functional as F

import nextpick

USERS = histories_of([[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]])


def loss_of(network, histories):
    return network.loss(histories, np.random.default_rng(0))


def test_a_window_holds_the_last_items_of_its_own_history():
    network = network_of("caser", USERS, window=3)
    rows, zero = network.items.weight, torch.zeros(network.config.width)
    expected = torch.stack([rows[1:4], torch.stack([zero, zero, rows[5]])])
    torch.testing.assert_close(batch_of(network, USERS, [4, 6]).embedded(network.items), expected)


def test_targets_stop_at_the_end_of_a_history():
    network = network_of("caser", USERS, horizon=3)
    targets, weights = loss_of(network, USERS).targets(batch_of(network, USERS, [1, 4]))
    assert [row[used > 0].tolist() for row, used in zip(targets, weights, strict=True)] == [[1, 2, 3], [4]]
    np.testing.assert_allclose(weights.sum(1), 1)


def negatives_of(histories, events):
    network = network_of("bpr", histories, negatives=200)
    loss, batch = loss_of(network, histories), batch_of(network, histories, events)
    return [set(row) for row in loss.negatives(batch, loss.targets(batch)[0]).tolist()]


def test_negatives_are_the_items_that_a_user_never_has():
    first, second = negatives_of(histories_of([[0, 1], [8, 9], [*range(10)]]), [3, 1])
    assert (first, second) == ({*range(8)}, {*range(2, 10)})


def test_where_people_repeat_only_the_target_is_no_negative():
    assert negatives_of(histories_of([[0, 1, 2, 3, 4, 5] * 3]), [8]) == [{0, 1, 3, 4, 5}]


def test_drawing_ends_for_a_user_who_has_everything():
    assert negatives_of(histories_of([[0, 1, 2]]), [1]) == [{0, 1, 2}]


def test_the_ranking_loss_by_hand():
    loss = loss_of(network_of("bpr", USERS), USERS)
    # Margins of 1 and -1: (0.313262 + 1.313262) / 2.
    assert loss.terms(torch.tensor([[2.0]]), torch.tensor([[1.0, 3.0]])).item() == pytest.approx(0.813262)


def test_fpmc_adds_a_users_taste_to_a_markov_chain():
    network = network_of("fpmc", USERS, width=3)
    user, last, row = network.users.table.weight[1], network.last.weight[6], network.output.weight[2]
    score = network(batch_of(network, USERS, [7]))[0] @ network.rows(torch.tensor(2))
    torch.testing.assert_close(score, user @ row[:3] + last @ row[3:])


def test_casers_filters_equal_convolutions():
    filters, window = network_of("caser", USERS, window=4, width=6).encoder, torch.randn(5, 4, 6)
    image, vertical = window[:, None], filters.vertical
    features = [F.conv2d(image, vertical.weight[:, None, :, None], vertical.bias)[:, :, 0].mT.flatten(1)]
    for layer in filters.horizontal:
        features.append(F.conv2d(image, layer.weight.view(16, 1, -1, 6), layer.bias).relu().amax((2, 3)))
    torch.testing.assert_close(filters(window), filters.dense(torch.cat(features, 1)).relu())


@pytest.mark.parametrize("name", ["bpr", "fpmc", "caser", "cosrec", "ddosrec"])
def test_a_newcomer_borrows_no_users_vector(name):
    network = network_of(name, USERS)

    def vectors(users):
        return network(batch_of(network, replace(USERS, users=users), [3, 8]))

    anonymous, mixed = vectors(None), vectors(np.array([-1, 1]))
    torch.testing.assert_close(mixed, torch.stack([anonymous[0], vectors(USERS.users)[1]]))
    assert not torch.allclose(mixed[1], anonymous[1])
    network.users.table.weight.data += 1
    torch.testing.assert_close(vectors(None), anonymous)


@pytest.fixture(scope="module")
def two_tastes():
    """Each user has 8 of the 12 items of one kind, in no order."""
    rng = np.random.default_rng(0)
    rows = [(f"u{user}", f"{'xy'[user % 2]}{item}") for user in range(120) for item in rng.permutation(12)[:8]]
    return pl.DataFrame(rows, schema=["user", "item"], orient="row")


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("bpr", {}),
        ("fmc", {}),
        ("fpmc", {}),
        ("caser", {}),
        ("cosrec", {"channels1": 16, "channels2": 16}),
        ("ddosrec", {}),
        ("ddosrec", {"loss": "binary", "modules": "separate", "depth": 2, "window": 2, "muon": False}),
    ],
)
def test_taste_is_learned_for_known_and_new_users(two_tastes, name, settings):
    model = nextpick.train(two_tastes, name, settings={**settings, "epochs": 25})
    for user, kind in enumerate("xy"):
        known = model.recommend(user=f"u{user}", k=4, seen="keep")
        new = model.recommend([f"{kind}{n}" for n in range(5)], k=2)
        assert {pick.item[0] for pick in [*known, *new]} == {kind}
