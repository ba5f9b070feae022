"""Small histories, networks and batches for the tests of window models."""

import numpy as np
import torch

from nextpick import models
from nextpick.data.histories import Histories, Prefixes
from nextpick.data.ragged import offsets_of
from nextpick.data.shape import Shape


def histories_of(lists):
    items = np.concatenate(lists).astype(np.int32)
    return Histories(offsets_of(np.array([*map(len, lists)])), items, users=np.arange(len(lists), dtype=np.int32))


def network_of(name, histories, **settings):
    torch.manual_seed(0)
    return models.build(name, settings, Shape.of(histories, int(histories.items.max()) + 1)).network


def batch_of(network, histories, events):
    """The positions just before these events."""
    events = np.array(events)
    return network.layout.batch(Prefixes.before(histories, events), np.zeros_like(events), "cpu")
