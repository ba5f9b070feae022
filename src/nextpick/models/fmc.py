"""The factorised Markov chain (Rendle et al., WWW 2010)."""

from __future__ import annotations

from torch import Tensor

from nextpick.data.shape import Shape
from nextpick.models.blocks.factorisation import Factorisation, FactorisationConfig
from nextpick.training.network import Table
from nextpick.training.windows import Windows


class FMC(Factorisation):
    """last item . next item, the same for every user."""

    Config = FactorisationConfig

    def __init__(self, config: FactorisationConfig, shape: Shape) -> None:
        super().__init__(config, shape)
        self.last = Table("items", shape, config.width)

    def forward(self, batch: Windows) -> Tensor:
        return batch.embedded(self.last)[:, 0]
