"""Each fast building block against its plain formula."""

import numpy as np
import pytest
import torch
from core.toys import first_batch, random_histories, scorer_of
from torch.nn import functional as F

from nextpick.data.histories import Histories, Prefixes
from nextpick.models.blocks.dropout import Dropout
from nextpick.models.blocks.gru import PackedGRU
from nextpick.models.blocks.unit import unit
from nextpick.training import optimiser
from nextpick.training.neighbours import AFTER, BEFORE, NEXT, Neighbours
from nextpick.training.softmax import LogSumExp


def assert_same_with_gradients(fast, plain, inputs):
    torch.testing.assert_close(fast, plain, atol=1e-4, rtol=1e-4)
    push = torch.randn_like(plain)
    grads = [torch.autograd.grad(result, inputs, push) for result in (fast, plain)]
    torch.testing.assert_close(*grads, atol=1e-4, rtol=1e-3)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_the_packed_gru_equals_pytorchs_on_each_piece():
    histories = random_histories()
    batch = first_batch(scorer_of("gru4rec", histories, window=12).network, histories)
    gru, sizes = PackedGRU(5, 7), np.bincount(batch.pieces).tolist()
    x, first = torch.randn(len(batch), 5, requires_grad=True), torch.randn(len(sizes), 7, requires_grad=True)
    plain = torch.cat([gru.gru(piece, h[None])[0] for piece, h in zip(x.split(sizes), first, strict=True)])
    assert_same_with_gradients(gru(x, batch, first), plain, [x, first, *gru.parameters()])


@pytest.mark.parametrize("rows_shape", [(9, 4), (3, 9, 4)])
def test_the_fused_sum_equals_logsumexp(rows_shape):
    vectors, rows, bias = (torch.randn(shape, requires_grad=True) for shape in ((3, 5, 4), rows_shape, (3, 9)))
    mask = (torch.rand(3, 5, 9) < 0.7).float()
    plain = (vectors @ rows.mT + bias[:, None] + mask.log()).logsumexp(2).flatten()
    assert_same_with_gradients(LogSumExp.apply(vectors, rows, bias, mask), plain, [vectors, rows, bias])


def test_unit_equals_normalize():
    x = torch.randn(3, 4, 6, requires_grad=True)
    assert_same_with_gradients(unit(x), F.normalize(x, dim=-1), [x])


def test_dropout_keeps_the_mean_and_changes_its_mask():
    drop, ones = Dropout(0.25), torch.ones(200, 100)
    first, second = drop(ones), drop(ones)
    assert (first == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.02)
    assert not first.equal(second)
    assert drop.eval()(ones).equal(ones)


def test_orthogonalising_brings_singular_values_near_one():
    values = torch.linalg.svdvals(optimiser.orthogonalised(torch.randn(3, 24, 8) * 100))
    assert values.min() > 0.6
    assert values.max() < 1.3


def test_adam_equals_pytorchs():
    ours = torch.nn.Parameter(torch.randn(6, 3))
    theirs, rows = torch.nn.Parameter(ours.detach().clone()), torch.tensor([4, 1, 4])
    adam, reference = optimiser.Adam([ours], decay=0), torch.optim.Adam([theirs], 0.1, optimiser.BETAS)
    for _ in range(3):
        F.embedding(rows, ours, sparse=True).square().sum().backward()
        adam.step(0.1)
        reference.zero_grad()
        theirs[rows].square().sum().backward()
        reference.step()
    torch.testing.assert_close(ours, theirs)


def test_rows_that_are_skipped_now_and_then_move_as_under_dense_adam_without_momentum():
    ours = torch.nn.Parameter(torch.randn(6, 1))
    theirs = torch.nn.Parameter(ours.detach().clone())
    row_wise, reference = optimiser.RowWise(ours, decay=0), torch.optim.Adam([theirs], 0.1, (0.0, optimiser.BETAS[1]))
    for rows in map(torch.tensor, [[4, 1, 4], *[[1]] * 200, [4, 2], [2]]):
        F.embedding(rows, ours, sparse=True).sum().backward()
        row_wise.step(0.1)
        reference.zero_grad()
        theirs[rows].sum().backward()
        reference.step()
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)


def test_counts_fall_with_distance_and_stay_within_a_history():
    histories = Histories(np.array([0, 3, 5]), np.array([0, 1, 2, 0, 1], dtype=np.int32))
    neighbours = Neighbours.counted(histories, 3, most=5)
    counts = dict(zip(zip(neighbours.owners, neighbours.items, strict=True), neighbours.counts, strict=True))
    assert counts[0, 1][[AFTER, BEFORE, NEXT]].tolist() == [2, 0, 2]
    assert counts[0, 2][[AFTER, BEFORE, NEXT]] == pytest.approx([0.7, 0, 0])
    assert counts[2, 0][[AFTER, BEFORE, NEXT]] == pytest.approx([0, 0.7, 0])
    reached = neighbours.reached(Prefixes.whole(histories)[1:], window=2)
    sums = reached.sums(neighbours.counts, np.array([1, 0.5], dtype=np.float32))[:, AFTER]
    assert dict(zip(reached.items, sums, strict=True)) == pytest.approx({0: 0, 1: 1, 2: 1 + 0.35})


def test_counts_are_bounded_for_each_item():
    neighbours = Neighbours.counted(random_histories([500]), 30, most=3)
    assert np.diff(neighbours.offsets).tolist() == [3] * 30
