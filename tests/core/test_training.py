import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from core.toys import N_ITEMS, first_batch, random_histories, scorer_of

from nextpick.data import splits
from nextpick.data.vocabulary import Vocabulary
from nextpick.learning import learn
from nextpick.training import best
from nextpick.training.batches import Syllabus
from nextpick.training.optimiser import Optimiser
from nextpick.training.run import Run
from nextpick.training.sequences import Packed
from nextpick.training.softmax import Softmax
from nextpick.training.validation import Validation


def test_an_epoch_holds_every_target_and_no_piece_crosses_a_history():
    histories = random_histories()
    events, places = map(
        np.concatenate, zip(*Syllabus(histories, Packed(4)).epoch(2, np.random.default_rng(0)), strict=True)
    )
    assert sorted(events.ravel()) == sorted(set(range(histories.n_events)) - set(histories.starts))
    assert (histories.rows[events - places - 1] == histories.rows[events]).all()


def test_a_syllabus_of_fresh_events_holds_them_all():
    histories, fresh = random_histories([50] * 20), np.zeros(1000, dtype=bool)
    fresh[[49, 98, 99]] = True
    syllabus = Syllabus(histories, Packed(4), fresh)
    events = np.concatenate([events.ravel() for events, _ in syllabus.epoch(1, np.random.default_rng(0))])
    assert {49, 98, 99} <= set(events)
    assert len(events) < 100


@pytest.mark.parametrize(("negatives", "rivals"), [(N_ITEMS, 0), (15, 0), (15, 1)])
@pytest.mark.parametrize("skip_seen", [False, True])
@torch.no_grad()
def test_the_sampled_sum_averages_to_the_full_one(negatives, rivals, skip_seen):
    histories = random_histories()
    network = scorer_of("gru4rec", histories, window=6, negatives=negatives).network
    batch = first_batch(network, histories)
    vectors, items = network(batch), torch.arange(N_ITEMS)
    scores = (vectors @ network.rows(items).T + network.bias(items)).exp()
    wanted = scores[range(len(batch)), histories.items[batch.prefixes.ends].tolist()]
    if skip_seen:
        seen = batch.prefixes.seen()
        scores[seen.rows, seen.items.tolist()] = 0
    loss = Softmax(network, histories, np.random.default_rng(0), skip_seen=skip_seen, rivals=rivals)
    mean = np.mean([loss(vectors, batch).item() for _ in range(100)])
    assert mean == pytest.approx((scores.sum(1) / wanted).log1p().mean().item(), rel=0.01)


@pytest.mark.parametrize("horizon", [1, 8])
def test_validation_targets_are_held_out_and_bounded(monkeypatch, horizon):
    monkeypatch.setattr(splits, "MOST_VALIDATION_QUESTIONS", 50)
    histories = random_histories([40] * 100 + [1, 2])
    split = splits.validation_slice(histories, horizon)
    assert len(split.questions) == 50
    assert not split.training[split.questions.prefixes.ends].any()
    assert split.training[histories.starts].all()


@pytest.mark.parametrize("in_memory_bytes", [1, 1 << 20])
@pytest.mark.parametrize(("qualities", "kept"), [([0.2, 0.5, 0.3, 0.4], 1), ([0.2, 0.5, 0.3, 0.499], 3)])
def test_training_ends_on_the_latest_state_that_is_as_good_as_any(monkeypatch, in_memory_bytes, qualities, kept):
    monkeypatch.setattr(best, "IN_MEMORY_BYTES", in_memory_bytes)
    network = torch.nn.BatchNorm1d(3)
    keeper = best.Best(network)
    for epoch, quality in enumerate(qualities):
        for value in network.state_dict().values():
            value.fill_(epoch)
        keeper.offer(quality, epoch, last=epoch == 3)
    assert keeper.restore() == kept
    assert all((value == kept).all() for value in network.state_dict().values())


@pytest.mark.parametrize("name", ["blend", "narm"])
def test_the_time_limit_allows_for_slow_validation(monkeypatch, name):
    now = [0.0]

    def costing(seconds, function):
        def slow(*arguments):
            now[0] += seconds
            return function(*arguments)

        return slow

    monkeypatch.setattr("time.monotonic", lambda: now[0])
    monkeypatch.setattr(Validation, "ranks", costing(5, Validation.ranks))
    monkeypatch.setattr(Optimiser, "step", costing(2, Optimiser.step))
    run = Run(deadline=100)
    learn(random_histories([20] * 40), Vocabulary(map(str, range(N_ITEMS))), name, {"epochs": 2, "batch_size": 16}, run)
    assert now[0] <= 100
    assert run.seconds > 20


GRADIENTS = """
import sys, numpy as np, torch
from core.toys import random_histories, scorer_of
from nextpick.training import loop, workers

workers.join("cpu")
histories, grads = random_histories([9] * 30), {}
for name in ("narm", "sasrec"):
    network = scorer_of(name, histories, window=8, negatives=10).network
    batch = next(loop._batches(loop.Syllabus(histories, network.layout), 64, "cpu", np.random.default_rng(0)))
    loop.has_bfloat16 = lambda device: False
    loop.backward(network, network.loss(histories, np.random.default_rng(0)), batch)
    grads[name] = {key: w.grad.to_dense() for key, w in network.named_parameters() if w.grad is not None}
torch.save(grads, sys.argv[1])
"""


def test_two_processes_get_the_gradients_of_one(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        group = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", GRADIENTS, tmp_path / name], env=os.environ | extra, cwd=Path(__file__).parents[1]
        )
        for name, extra in {"alone": {}, "first": group | {"RANK": "0"}, "second": group | {"RANK": "1"}}.items()
    ]
    assert [process.wait() for process in processes] == [0, 0, 0]
    for name in ("first", "second"):
        torch.testing.assert_close(torch.load(tmp_path / name), torch.load(tmp_path / "alone"), atol=1e-5, rtol=1e-3)
