"""Small histories, and networks built straight on them."""

import numpy as np
import torch

from nextpick import models
from nextpick.data.histories import SECOND, Histories, Prefixes
from nextpick.data.ragged import offsets_of
from nextpick.data.shape import Shape
from nextpick.training.batches import Syllabus

N_ITEMS = 30


def random_histories(lengths=(1, 2, 9, 4, 14, 3, 6), sessions=False, seed=0):
    rng, count = np.random.default_rng(seed), sum(lengths)
    return Histories(
        offsets_of(np.array(lengths)),
        rng.integers(N_ITEMS, size=count, dtype=np.int32),
        times=rng.integers(1, 5000, size=count).cumsum() * SECOND,
        sessions=(rng.random(count) < 0.3).cumsum(dtype=np.int32) if sessions else None,
        users=np.arange(len(lengths), dtype=np.int32),
    )


def scorer_of(name, histories, **settings):
    """Untrained, with every weight away from zero so that none can hide a mistake."""
    torch.manual_seed(0)
    scorer = models.build(name, settings, Shape.of(histories, N_ITEMS))
    with torch.no_grad():
        for weight in scorer.network.parameters():
            weight.add_(0.1 * torch.randn_like(weight))
    return scorer


def first_batch(network, histories, rows=2, device="cpu"):
    events, places = next(Syllabus(histories, network.layout).epoch(rows, np.random.default_rng(0)))
    return network.layout.batch(Prefixes.before(histories, events.ravel()), places.ravel(), device)


def every_prefix(histories):
    return Prefixes.before(histories, np.setdiff1d(np.arange(histories.n_events), histories.starts))
