import numpy as np
import pytest
import torch
from core.toys import N_ITEMS, every_prefix, first_batch, random_histories, scorer_of

from nextpick import models
from nextpick.data.histories import Histories
from nextpick.data.vocabulary import Vocabulary
from nextpick.learning import learn
from nextpick.training.loop import backward
from nextpick.training.optimiser import Optimiser
from nextpick.training.run import Run

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("name", sorted(models.MODELS.keys() - {"popular", "bpr"}))
def test_a_model_learns_on_the_gpu_and_answers_alike_on_the_cpu(name):
    cycles = (np.arange(100)[:, None] + np.arange(8)).ravel().astype(np.int32) % N_ITEMS
    histories = Histories(np.arange(0, 801, 8), cycles, users=np.arange(100, dtype=np.int32))
    learned = learn(histories, Vocabulary(map(str, range(N_ITEMS))), name, {}, Run(device="cuda"))
    assert learned.quality[name]["recall@10"] > 0.9
    on_cpu = models.build(name, {}, learned.scorer.shape)
    on_cpu.restore(learned.scorer.state())
    vectors = [scorer.encode(every_prefix(histories)).vectors for scorer in (learned.scorer, on_cpu)]
    np.testing.assert_allclose(*vectors, atol=0.05, rtol=0.02)


@pytest.mark.parametrize("name", ["narm", "sasrec"])
def test_a_step_never_waits_for_the_gpu(name):
    histories = random_histories(sessions=True)
    network = scorer_of(name, histories, negatives=10).network.cuda().train()
    loss, optimiser = network.loss(histories, np.random.default_rng(0)), Optimiser(network)
    try:
        for mode in ("default", "error"):  # the first step sets the libraries up
            torch.cuda.set_sync_debug_mode(mode)
            value = backward(network, loss, first_batch(network, histories, device="cuda"))
            optimiser.step(0.01)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert value.isfinite()
