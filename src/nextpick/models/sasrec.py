"""A causal transformer in the line of SASRec (Kang and McAuley, ICDM 2018), built the way they are today."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional as F

from nextpick.data.histories import Histories
from nextpick.data.shape import Shape
from nextpick.models.blocks.attention import Attention, Sight
from nextpick.models.blocks.dropout import Dropout
from nextpick.models.blocks.moments import Moments
from nextpick.models.blocks.unit import unit
from nextpick.training.config import SequenceConfig
from nextpick.training.network import Loss, Network, Table
from nextpick.training.sequences import Packed, Sequences
from nextpick.training.softmax import Softmax

LONG_HISTORY = 30  # events, on average
SMALL_LOG = 300_000  # events
POOL_WIDTH = 16


class SASRecConfig(SequenceConfig):
    width: int = Field(96, ge=2, le=2048)
    """The width of embeddings and blocks."""
    layers: int = Field(2, ge=0, le=24)
    """Transformer blocks."""
    heads: int = Field(2, ge=1)
    """Attention heads in each block."""
    window: int = Field(64, ge=1, le=1024)
    """The most events that are read."""
    dropout: float = Field(0.2, ge=0, lt=1)
    """Dropout on embeddings and on each block's outputs."""
    scale: float = Field(12, gt=0)
    """A score is this times a cosine. A lower scale makes a smoother model."""
    skip_seen: bool = False
    """Leave a history's own items out of the softmax. For lists that drop them, or score them by other means."""
    batch_size: int = Field(4096, ge=2, le=1_000_000)
    """Positions in each step."""
    negatives: int = Field(1536, ge=1, le=100_000)
    """Items sampled to stand against the targets of a step."""
    weight_decay: float = Field(0.1, ge=0)
    """Decoupled weight decay."""

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        return self

    @classmethod
    def suited(cls, shape: Shape, given: Self) -> dict[str, Any]:
        """Long histories repay depth and context. Short ones repay width. Small logs need smoothing."""
        long, small = shape.mean_length >= LONG_HISTORY, shape.events < SMALL_LOG
        return {
            **cls.budget(shape, given, events=11e6 if long else 6e6, most_epochs=11 if long else 12),
            **({} if long else {"width": 128, "layers": 1, "window": 32}),
            "dropout": 0.3 if small else 0.05 if long else 0.2,
            "scale": round(min(8 + 8 * shape.events / 1e6, 16 if long else 12)),
            "skip_seen": not shape.repeats and shape.items > given.negatives,
        }


class Block(nn.Module):
    """Pre-norm attention, then SwiGLU. It starts as the identity."""

    def __init__(self, config: SASRecConfig) -> None:
        super().__init__()
        d, self.heads = config.width, config.heads
        self.norm1, self.norm2 = nn.LayerNorm(d), nn.LayerNorm(d)
        self.qkv, self.out = nn.Linear(d, 3 * d, bias=False), nn.Linear(d, d, bias=False)
        self.attention = Attention(config.heads, config.window)
        self.gate, self.up = nn.Linear(d, 2 * d, bias=False), nn.Linear(d, 2 * d, bias=False)
        self.down = nn.Linear(2 * d, d, bias=False)
        self.drop = Dropout(config.dropout)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.down.weight)

    def forward(self, x: Tensor, sight: Sight) -> Tensor:
        """x: [rows, positions, d]"""
        qkv = self.qkv(self.norm1(x)).unflatten(2, (3, self.heads, -1))
        q, k, v = qkv.permute(2, 0, 3, 1, 4).contiguous().unbind()  # [rows, heads, positions, d / heads]
        attended = self.attention(sight.asking(q), k, v, sight).transpose(1, 2).flatten(2)
        x = sight.asking(x) + self.drop(self.out(attended))
        n = self.norm2(x)
        return x + self.drop(self.down(F.silu(self.gate(n)) * self.up(n)))


class SASRec(Network):
    """A causal transformer over the history, with cosine scores."""

    Config = SASRecConfig
    reads_times = True

    def __init__(self, config: SASRecConfig, shape: Shape) -> None:
        super().__init__(config, shape)
        d = config.width
        self.layout = Packed(config.window)
        self.embedding = Table("items", shape, d, std=0.1)
        self.moments = Moments(shape, d)
        self.drop = Dropout(config.dropout)
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.layers))
        self.norm, self.head = nn.LayerNorm(d), nn.Linear(d, d, bias=False)
        self.pool_q, self.pool_k = nn.Linear(d, POOL_WIDTH, bias=False), nn.Linear(d, POOL_WIDTH, bias=False)
        self.pool = Attention(1, config.window)
        nn.init.normal_(self.head.weight, std=0.3 / d**0.5)

    def forward(self, batch: Sequences) -> Tensor:
        d, sight = self.config.width, Sight.of(batch)
        top = sight if batch.outputs is None else sight.of_last()
        e = self.drop(self.rows(batch.items) * d**0.5).view(-1, batch.width, d)
        x = first = self.moments(e.flatten(0, 1), batch).view_as(e)
        for block in self.blocks:
            x = block(x, top if block is self.blocks[-1] else sight)
        x = self.norm(top.asking(x))
        # The query also holds a weighted mean of the history's own embeddings, so that it lands
        # among the items just seen even where the blocks have had too little data to learn much.
        pooled = self.pool(self.pool_q(x)[:, None], self.pool_k(first)[:, None], e[:, None], top)[:, 0]
        return unit((self.head(x) + pooled).flatten(0, 1)) * self.config.scale

    def rows(self, items: Tensor) -> Tensor:
        return unit(self.embedding(items))

    def loss(self, histories: Histories, rng: np.random.Generator) -> Loss:
        return Softmax(self, histories, rng, skip_seen=self.config.skip_seen, rivals=self.config.rivals)

    def matrices(self) -> list[Tensor]:
        return [module.weight for module in self.blocks.modules() if isinstance(module, nn.Linear)]
