"""A causal transformer in the line of SASRec (Kang and McAuley, ICDM 2018), built the way they are today."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional as F

from nextpick.data.histories import Histories
from nextpick.data.shape import Shape
from nextpick.models.blocks.dropout import Dropout
from nextpick.training.config import NetworkConfig
from nextpick.training.network import Loss, Network, Table
from nextpick.training.sequences import GAP_BUCKETS, Packed, Sequences
from nextpick.training.softmax import Softmax


class SASRecConfig(NetworkConfig):
    width: int = Field(64, ge=2, le=2048)
    layers: int = Field(2, ge=0, le=24)
    heads: int = Field(2, ge=1)
    window: int = Field(64, ge=1, le=2048)
    dropout: float = Field(0.1, ge=0, lt=1)
    item_dropout: float = Field(0.1, ge=0, lt=1)
    foresight: float = Field(0.0, ge=0, lt=1)
    skip_seen: bool = False

    @classmethod
    def suited(cls, shape: Shape, given: Self) -> dict[str, Any]:
        return {**super().suited(shape, given), "skip_seen": not shape.repeats}


class Attention(nn.Module):
    def __init__(self, heads: int, window: int) -> None:
        super().__init__()
        slopes = torch.linspace(1.0, 0.3, heads)[:, None]
        self.by_distance = nn.Parameter(-slopes * torch.arange(1.0, window + 1).log() / 4)

    def forward(self, q: Tensor, k: Tensor, v: Tensor, distances: Tensor, mask: Tensor) -> Tensor:
        bias = 4 * self.by_distance.index_select(1, distances.flatten()).view(-1, *distances.shape)
        logits = (q * q.shape[-1] ** -0.5) @ k.mT
        return logits.add_(bias).add_(mask).softmax(-1) @ v


class Block(nn.Module):
    def __init__(self, config: SASRecConfig) -> None:
        super().__init__()
        d, self.heads = config.width, config.heads
        f = int(d * config.x.get("ff", 2))
        self.glu = config.x.get("glu", 1)
        self.norm1, self.norm2 = nn.LayerNorm(d), nn.LayerNorm(d)
        self.qkv, self.out = nn.Linear(d, 3 * d, bias=False), nn.Linear(d, d, bias=False)
        self.attention = Attention(config.heads, config.window)
        self.up, self.down = nn.Linear(d, f, bias=False), nn.Linear(f, d, bias=False)
        self.gate = nn.Linear(d, f, bias=False) if self.glu else None
        self.agate = nn.Linear(d, d, bias=False) if config.x.get("agate") else None
        self.drop = Dropout(config.dropout)
        nn.init.zeros_(self.out.weight), nn.init.zeros_(self.down.weight)

    def forward(self, x: Tensor, distances: Tensor, mask: Tensor) -> Tensor:
        n = self.norm1(x)
        q, k, v = self.qkv(n).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).contiguous().unbind()
        a = self.attention(q, k, v, distances, mask).transpose(1, 2).flatten(2)
        if self.agate is not None:
            a = a * F.silu(self.agate(n))
        x = x + self.drop(self.out(a))
        n = self.norm2(x)
        h = F.silu(self.gate(n)) * self.up(n) if self.glu else F.relu(self.up(n)).square()
        return x + self.drop(self.down(h))


class SASRec(Network):
    """A causal transformer over the history."""

    Config = SASRecConfig

    def __init__(self, config: SASRecConfig, shape: Shape) -> None:
        super().__init__(config, shape)
        d, X = config.width, config.x
        self.layout = Packed(config.window)
        self.embedding = Table("items", shape, d, std=X.get("std", 0.1))
        self.item_bias = Table("items", shape, 1, std=0) if X.get("bias", 1) else None
        self.inputs = Table("items", shape, d, std=0) if X.get("untied") else None
        self.gap, self.depth, self.visit = nn.Embedding(GAP_BUCKETS, d), nn.Embedding(32, d), nn.Embedding(2, d)
        self.era = nn.Embedding(34, d)
        self.register_buffer("eras", torch.zeros(32, dtype=torch.int64))
        for table in (self.gap, self.depth, self.visit, self.era):
            nn.init.zeros_(table.weight)
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.layers))
        self.norm, self.head = nn.LayerNorm(d), nn.Linear(d, d, bias=False)
        self.pool_q, self.pool_k = nn.Linear(d, 16, bias=False), nn.Linear(d, 16, bias=False)
        self.pool = Attention(1, config.window)
        self.drop, self.drop_out = Dropout(config.item_dropout), Dropout(X.get("outdrop", 0))
        self.drop_head = Dropout(X.get("headdrop", 0))
        nn.init.normal_(self.head.weight, std=X.get("hstd", 0.3) * d**-0.5)

    def forward(self, batch: Sequences) -> Tensor:
        X, d = self.config.x, self.config.width
        raw = self.embedding(batch.items)
        e = F.normalize(raw, dim=-1) * d**0.5 if X.get("cos", 12) else raw * X.get("inscale", 4)
        x = self.drop(e if self.inputs is None else e + 4 * self.inputs(batch.items))
        e = x if self.inputs is None else self.drop(e)
        if self.shape.timed:
            gaps = batch.gaps()
            shown = (torch.rand(len(batch)) > X.get("hide", 0.1) * self.training).numpy()[batch.pieces]
            x = x + 4 * self.gap(batch.tensor(gaps * shown))
            if X.get("era"):
                era = 1 + self._eras.searchsorted(batch.histories.times[batch.events])
                x = x + 4 * self.era(batch.tensor(era * shown))
        if X.get("depth", 0):
            x = x + 4 * self.depth(batch.tensor((2 * np.log2(batch.prefixes.lengths.clip(1))).astype(np.int64).clip(max=31)))
        if self.shape.return_visits:
            x = x + 4 * self.visit(batch.new_visit.long())
        steps = torch.arange(batch.width, device=x.device)
        distances = steps[:, None] - steps
        places = batch.tensor(batch.places).view(-1, 1, batch.width, 1)
        mask = torch.where((distances >= 0) & (distances <= places), 0.0, -torch.inf)
        distances = distances.clamp(min=0)
        x = x.view(-1, batch.width, d)
        for block in self.blocks:
            x = block(x, distances, mask)
        x = self.norm(x)
        u = self.head(self.drop_head(x))
        if X.get("pool", 1):
            u = u + X.get("pool", 1) * self.pool(self.pool_q(x)[:, None], self.pool_k(x)[:, None], e.view_as(x)[:, None], distances, mask)[:, 0]
        u = self.drop_out(batch.wanted(u.flatten(0, 1)))
        if X.get("cos", 12):
            return F.normalize(u, dim=-1) * X.get("cos", 12) if X.get("qnorm", 1) else u * (X.get("cos", 12) / d**0.5)
        return u

    def rows(self, items: Tensor) -> Tensor:
        return F.normalize(self.embedding(items), dim=-1) if self.config.x.get("cos", 12) else self.embedding(items)

    def bias(self, items: Tensor) -> Tensor | None:
        return None if self.item_bias is None else self.item_bias(items)[..., 0]

    def loss(self, histories: Histories, rng: np.random.Generator) -> Loss:
        if histories.times is not None and not hasattr(self, "_eras"):
            self._eras = np.quantile(histories.times, np.linspace(0, 1, 33)[1:-1])
        return Softmax(self, histories, rng, self.config.foresight, self.config.skip_seen)

    def matrices(self) -> list[nn.Parameter]:
        if not self.config.x.get("muon", 1):
            return []
        return [m.weight for m in self.blocks.modules() if isinstance(m, nn.Linear)]
