"""The rows of a trained scorer's tables: more for new items and users, fewer for erased users, and borrowed ones."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy import sparse

from nextpick import models
from nextpick.data.catalogue import Catalogue
from nextpick.data.histories import Histories, Prefixes
from nextpick.data.log import Log
from nextpick.data.ragged import chunks, offsets_of
from nextpick.data.vocabulary import Vocabulary
from nextpick.models.blocks.users import Users
from nextpick.models.neural import Neural
from nextpick.models.scorer import Scorer
from nextpick.recommender import Recommender
from nextpick.training.batches import Batch
from nextpick.training.network import Table

USERS_AT_ONCE = 8192


def grown(model: Recommender, log: Log, kept_users: np.ndarray) -> Scorer:
    """A copy of the model's scorer that fits the log. `kept_users` has the old number of each user who stays."""
    # The shape's other facts chose the architecture and the meaning of its weights, so they stay as they were.
    shape = replace(model.card.shape, items=len(log.items), users=len(log.users))
    scorer = models.build(model.card.model, model.card.settings, shape)
    state = model.scorer.state()
    scorer.restore(state | {name: state[name][kept_users] for name in _tables(scorer, "users")})
    return scorer


@torch.no_grad()
def start_users(scorer: Scorer, histories: Histories, new: np.ndarray) -> None:
    """Start these users' rows at their stand-ins. An update is too short to make as good a vector out of noise."""
    modules = scorer.network.modules() if isinstance(scorer, Neural) else ()

    def keep(users: Users, arguments: tuple[Batch, Table], stand_ins: torch.Tensor) -> None:
        batch, _ = arguments
        users.table.weight[batch.tensor(batch.prefixes.rows)] = stand_ins

    for users in (module for module in modules if isinstance(module, Users)):
        with users.register_forward_hook(keep):  # only the network knows which item table its stand-ins read
            for some in chunks(len(new), USERS_AT_ONCE):
                scorer.encode(Prefixes.whole(replace(histories, users=None))[new[some]])


def borrowers(log: Log, ids: Sequence[str]) -> list[str]:
    """Those of these items that share a category with an item that has events."""
    if (catalogue := log.catalogue) is None:
        return []
    lenders = np.bincount(log.histories.items).nonzero()[0].tolist()
    lent = {name for item in lenders for name in catalogue.categories(log.items[item])}
    return [id_ for id_ in ids if not lent.isdisjoint(catalogue.categories(id_))]


def borrow_rows(scorer: Scorer, log: Log, learned: np.ndarray) -> np.ndarray:
    """Give the items outside the mask `learned` the mean rows of their categories. Returns a mask of those served."""
    names = list(_tables(scorer, "items"))
    if log.catalogue is None or learned.all() or not names:
        return np.zeros_like(learned)
    members = _memberships(log.catalogue, log.items)
    members = members[:, members[learned].sum(0) > 0]
    served = ~learned & (members.sum(1) > 0)
    if served.any():
        state, by_category, by_item = scorer.state(), _averaging(members[learned].T), _averaging(members[served])
        for name in names:
            state[name][served] = by_item @ (by_category @ state[name][learned])
        scorer.restore(state)
    return served


def has_item_rows(scorer: Scorer) -> bool:
    return any(_tables(scorer, "items"))


def _tables(scorer: Scorer, of: str) -> Iterator[str]:
    """The names of tables in the scorer's state. One that holds another nests its state under the attribute's name."""
    if isinstance(scorer, Neural):
        modules = scorer.network.named_modules()
        yield from (f"{name}.weight" for name, module in modules if isinstance(module, Table) and module.of == of)
    for attribute, part in vars(scorer).items():
        if isinstance(part, Scorer):
            yield from (f"{attribute}.{name}" for name in _tables(part, of))


def _memberships(catalogue: Catalogue, items: Vocabulary) -> sparse.csr_array:
    """[items, categories]"""
    own = [catalogue.categories(id_) for id_ in items]
    names = [name for some in own for name in some]
    categories = Vocabulary(dict.fromkeys(names))
    parts = np.ones(len(names), np.float32), categories.indices(names), offsets_of(np.array([*map(len, own)]))
    return sparse.csr_array(parts, shape=(len(items), len(categories)))


def _averaging(members: sparse.sparray) -> sparse.csr_array:
    """Each row scaled to sum to 1."""
    return sparse.csr_array(members * (1 / members.sum(1))[:, None])
