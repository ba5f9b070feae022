"""Training every position in one pass computes what a plain pass over each prefix would."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from core.toys import every_prefix, first_batch, random_histories, scorer_of
from torch.nn import functional as F

from nextpick.data.histories import Prefixes


def plain_narm(narm, items, carried=None):
    x = narm.embedding.weight[items]
    first = torch.zeros(narm.config.hidden)
    if carried is not None:
        x, first = torch.cat([narm.start[None], x]), F.pad(carried, (0, len(first) - len(carried)))
    h = narm.gru.gru(x, first[None])[0]
    local = sum(narm.v @ torch.sigmoid(narm.A1(h[-1]) + narm.A2(h_j)) * h_j for h_j in h)
    return narm.B(torch.cat([h[-1], local]))


@torch.no_grad()
def test_one_pass_narm_equals_prefix_by_prefix():
    histories = random_histories()
    narm = scorer_of("narm", histories, window=16).network
    batch = first_batch(narm, histories)
    pieces = [
        histories.items[end - 1 - place : end] for end, place in zip(batch.prefixes.ends, batch.places, strict=True)
    ]
    torch.testing.assert_close(narm(batch), torch.stack([plain_narm(narm, items.tolist()) for items in pieces]))


@torch.no_grad()
def test_a_session_starts_from_the_one_before():
    histories = replace(random_histories([7]), sessions=np.array([0, 0, 1, 1, 1, 2, 2]))
    scorer, items = scorer_of("narm", histories), histories.items.tolist()
    narm = scorer.network

    def expected(previous, current):
        carried = F.normalize(plain_narm(narm, previous, torch.zeros(50)), dim=0)
        return (plain_narm(narm, current, carried) + narm.recall(carried)).numpy()

    going_on, coming_back = (scorer.encode(Prefixes.whole(histories, new)).vectors[0] for new in (False, True))
    np.testing.assert_allclose(going_on, expected(items[2:5], items[5:]), atol=1e-4)
    np.testing.assert_allclose(coming_back, expected(items[5:], []), atol=1e-4)


def test_origin_and_h2d_give_the_same_scores():
    histories = random_histories()
    h2d, origin = scorer_of("narm", histories, head="h2d"), scorer_of("narm", histories, head="origin")
    origin.restore(h2d.state())
    vectors = [scorer.encode(every_prefix(histories)).vectors for scorer in (h2d, origin)]
    assert [each.shape[1] for each in vectors] == [50, 200]
    items = np.arange(h2d.shape.items)
    np.testing.assert_allclose(vectors[0] @ h2d.rows(items).T, vectors[1] @ origin.rows(items).T, atol=1e-4)


@pytest.mark.parametrize("sessions", [False, True])
@pytest.mark.parametrize("name", ["narm", "gru4rec", "sasrec"])
@torch.no_grad()
def test_training_positions_equal_queries(name, sessions):
    histories = random_histories(sessions=sessions)
    scorer = scorer_of(name, histories, window=48)
    batch = first_batch(scorer.network, histories, rows=1)  # one row holds every history whole
    queries = scorer.encode(batch.prefixes)
    assert (~queries.blank).sum() > 30
    np.testing.assert_allclose(scorer.network(batch)[~queries.blank], queries.vectors[~queries.blank], atol=1e-4)


def test_the_time_of_the_predicted_event_is_never_read():
    histories = random_histories([12])
    scorer, later = scorer_of("sasrec", histories), histories.times.copy()
    later[8:] += 10**13
    vectors = [scorer.encode(every_prefix(each)).vectors for each in (histories, replace(histories, times=later))]
    np.testing.assert_array_equal(vectors[0][:8], vectors[1][:8])
    assert not np.allclose(vectors[0][8], vectors[1][8])
