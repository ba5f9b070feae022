"""The small model that weighs `blend`'s parts against each other."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from nextpick.training.optimiser import Adam

HIDDEN = 32
PASSES = 12
MIX_GAIN = 0.25  # the dense weights multiply large numbers, so they learn more slowly
# Starting points: the logarithm of the network's weight, the weight of popularity, and that of the counts.
CAUTIOUS, OTHER_STARTS = (-1.5, 1.0, 1.0), [(0.0, 0.0, 0.0), (-0.5, 0.5, 0.5)]
FEWEST_HITS = 20  # questions whose target is in their contest; with fewer, the cautious start stands


@dataclass(frozen=True, eq=False)
class Contest:
    """Some questions, each with the items that compete to answer it. Tensors are flat, but for `context`."""

    context: Tensor  # [questions, context features]
    rows: Tensor
    dense: Tensor  # the network's score, then the item's own features
    listed: Tensor  # which entries are candidates, and so get a sparse weight
    evidence: Tensor  # [candidates, features]
    wanted: Tensor  # each question's targets share a weight of 1


class Judge(nn.Module):
    """A score has two terms.

    Dense, for every item: the network's score and the item's features, with weights that depend on the context.
    Sparse, for candidates: a perceptron over all the evidence.
    """

    def __init__(self, n_context: int, n_dense: int, n_evidence: int) -> None:
        super().__init__()
        self.mix = nn.Linear(n_context, n_dense)
        self.hidden = nn.Linear(n_evidence, HIDDEN)
        self.out, self.direct = nn.Linear(HIDDEN, 1, bias=False), nn.Linear(n_evidence, 1)
        for weight in (*self.mix.parameters(), *self.out.parameters(), *self.direct.parameters()):
            nn.init.zeros_(weight)

    def weights(self, context: Tensor) -> Tensor:
        weights = self.mix(context) * MIX_GAIN
        return torch.cat([weights[:, :1].exp(), weights[:, 1:]], 1)

    def sparse(self, evidence: Tensor) -> Tensor:
        return (self.out(self.hidden(evidence).relu_()) + self.direct(evidence))[:, 0]

    def loss(self, contest: Contest) -> Tensor:
        scores = (self.weights(contest.context).index_select(0, contest.rows) * contest.dense).sum(1)
        scores = scores.index_add(0, contest.listed, self.sparse(contest.evidence))
        count = len(contest.context)
        peak = scores.new_zeros(count).scatter_reduce(0, contest.rows, scores.detach(), "amax", include_self=False)
        scores = scores - peak[contest.rows]
        totals = scores.new_zeros(count).index_add(0, contest.rows, scores.exp())
        return (contest.wanted * (totals.log().index_select(0, contest.rows) - scores)).sum() / count

    @torch.no_grad()
    def _start(self, start: tuple[float, float, float], counts: Sequence[int], contests: Sequence[Contest]) -> float:
        """Set plain weights, and return their loss. `counts` are the features that a start gives weight to."""
        self.mix.bias[:2] = torch.tensor(start[:2]) / MIX_GAIN
        self.direct.weight[0, counts] = start[2]
        return float(sum(self.loss(contest) for contest in contests))

    def fit(self, contests: Sequence[Contest], counts: Sequence[int], late: Callable[[], bool]) -> None:
        """From the best start, learn from four contests in five, and keep what did best on the fifth."""
        scant = sum(int(contest.wanted.count_nonzero()) for contest in contests) < FEWEST_HITS
        starts = [CAUTIOUS] if scant else [CAUTIOUS, *OTHER_STARTS]
        self._start(min(starts, key=lambda start: self._start(start, counts, contests)), counts, [])
        held, taught = contests[::5], [contest for index, contest in enumerate(contests) if index % 5]
        if scant or not taught:
            return
        adam = Adam(self.parameters(), decay=0.05)
        best, least = self.state_dict(), torch.inf
        for done in range(PASSES + 1):
            with torch.no_grad():
                loss = float(sum(self.loss(contest) for contest in held))
            if loss < least:
                best, least = {name: value.clone() for name, value in self.state_dict().items()}, loss
            if done == PASSES or (done and late()):
                break
            for index in torch.randperm(len(taught)).tolist():
                self.loss(taught[index]).backward()
                adam.step(0.01 * (1 - done / PASSES))
        self.load_state_dict(best)
