"""The factorised personalised Markov chain (Rendle et al., WWW 2010), with baskets of one item."""

from __future__ import annotations

import torch
from torch import Tensor

from nextpick.data.shape import Shape
from nextpick.models.blocks.factorisation import Factorisation, FactorisationConfig
from nextpick.models.blocks.users import PersonalConfig, Users
from nextpick.training.network import Table
from nextpick.training.windows import Windows


class FPMCConfig(FactorisationConfig, PersonalConfig):
    pass


class FPMC(Factorisation):
    """user . next item + last item . next item, with separate factors for the two."""

    Config = FPMCConfig

    def __init__(self, config: FPMCConfig, shape: Shape) -> None:
        super().__init__(config, shape, parts=2)
        self.users, self.last = Users(config, shape), Table("items", shape, config.width)

    def forward(self, batch: Windows) -> Tensor:
        return torch.cat([self.users(batch, self.last), batch.embedded(self.last)[:, 0]], 1)
