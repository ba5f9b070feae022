"""NARM (Li et al., CIKM 2017), with four heads, and a vector that a user carries from one session to the next."""

from __future__ import annotations

from typing import Any, Literal, Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional as F

from nextpick.data.histories import Histories
from nextpick.data.shape import Shape
from nextpick.models.blocks.dropout import Dropout
from nextpick.models.blocks.gru import PackedGRU
from nextpick.training.config import SequenceConfig
from nextpick.training.network import Loss, Network, Table
from nextpick.training.sequences import Packed, Sequences
from nextpick.training.softmax import Softmax


class NARMConfig(SequenceConfig):
    head: Literal["h2d", "origin", "linear", "linear-bias"] = "h2d"
    """How the session's 2H numbers meet the items' D. With h2d the stored vector is D wide."""
    width: int = Field(50, ge=1, le=2048)
    """D, the width of an item's embedding."""
    hidden: int = Field(100, ge=1, le=2048)
    """H, the width of the GRU."""
    window: int = Field(32, ge=1, le=2048)
    """The most events of a session that are read."""
    item_dropout: float = Field(0.35, ge=0, lt=1)
    """Dropout on embeddings."""
    dropout: float = Field(0.2, ge=0, lt=1)
    """Dropout on the session's representation."""
    learning_rate: float = Field(0.03, gt=0)
    """The peak rate. It warms up, then falls in a straight line."""
    negatives: int = Field(3072, ge=1, le=100_000)
    """Items sampled to stand against the targets of a step."""
    rivals: int = Field(15, ge=0, le=100)
    """Neighbours of each event that the softmax counts exactly, beside its sample."""
    carry: bool = False
    """Start each session from the vector of the user's previous one. On when users have several sessions."""

    @property
    def can_carry(self) -> bool:
        return self.head == "h2d" and self.width <= self.hidden

    @model_validator(mode="after")
    def _check_carry(self) -> Self:
        if self.carry and not self.can_carry:
            raise ValueError("carry needs head=h2d, and a width no greater than hidden")
        return self

    @classmethod
    def suited(cls, shape: Shape, given: Self) -> dict[str, Any]:
        return {
            **cls.budget(shape, given, events=11e6, most_epochs=12),
            "carry": shape.return_visits and given.can_carry,
        }


class NARM(Network):
    """A GRU with attention over the current session."""

    Config = NARMConfig
    needs_sessions = True

    def __init__(self, config: NARMConfig, shape: Shape) -> None:
        super().__init__(config, shape)
        D, H = config.width, config.hidden
        # The local part is a sum, which would grow past anything learned on a longer session than training held.
        reach = shape.longest_session + config.carry
        self.layout = Packed(config.window, by_session=True, start_step=config.carry, reach=reach)
        self.embedding = Table("items", shape, D, std=0.2)
        self.gru = PackedGRU(D, H)
        self.A1, self.A2 = nn.Linear(H, H, bias=False), nn.Linear(H, H, bias=False)
        self.v = nn.Parameter(torch.randn(H) / H)
        narrowed = config.head.startswith("linear")
        self.W = nn.Linear(2 * H, H, bias=config.head == "linear-bias") if narrowed else nn.Identity()
        self.B = nn.Linear(H if narrowed else 2 * H, D, bias=False)
        self.drop_items, self.drop_session = Dropout(config.item_dropout), Dropout(config.dropout)
        if config.carry:
            self.start = nn.Parameter(torch.zeros(D))
            self.recall = nn.Linear(D, D, bias=False)

    def forward(self, batch: Sequences) -> Tensor:
        if not self.config.carry:
            u = self.W(self.session(batch))
            return self.B(u) if self.config.head == "h2d" else u
        carried = self.carried(batch)  # [pieces, D]
        c = self.session(batch, F.pad(carried, (0, self.config.hidden - self.config.width)))
        return self.B(c) + batch.wanted(self.recall(carried).index_select(0, batch.tensor(batch.pieces)))

    def session(self, batch: Sequences, first: Tensor | None = None) -> Tensor:
        """c_t: [positions, 2H]"""
        x = self.drop_items(self.embedding(batch.items))
        if self.config.carry:
            x = torch.where(batch.new_visit[:, None], self.start, x)
        h = self.gru(x, batch, first)  # [positions, H]
        h_t = batch.wanted(h)
        t, j = batch.pairs()  # every j <= t of the same session
        a = (self.A1(h_t).index_select(0, t) + self.A2(h).index_select(0, j)).sigmoid_() @ self.v  # [pairs]
        local = torch.zeros_like(h_t).index_add_(0, t, a[:, None] * h.index_select(0, j))
        return self.drop_session(torch.cat([h_t, local], 1))

    @torch.no_grad()
    def carried(self, batch: Sequences) -> Tensor:
        """The previous session, encoded from a zero state and scaled to unit length. Zero if there is none."""
        previous, pieces = batch.previous_sessions()
        carried = self.v.new_zeros(int(batch.pieces[-1]) + 1, self.config.width)
        if len(previous):
            carried[pieces] = F.normalize(self.B(self.session(previous)).float())
        return carried

    def rows(self, items: Tensor) -> Tensor:
        e = self.embedding(items)
        return e if self.config.head == "h2d" else e @ self.B.weight

    def loss(self, histories: Histories, rng: np.random.Generator) -> Loss:
        return Softmax(self, histories, rng, rivals=self.config.rivals)

    def matrices(self) -> list[Tensor]:
        return [*self.gru.matrices(), self.A1.weight, self.A2.weight, self.B.weight]
