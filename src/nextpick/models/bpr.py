"""Matrix factorisation by Bayesian personalised ranking (Rendle et al., UAI 2009)."""

from __future__ import annotations

from torch import Tensor

from nextpick.data.shape import Shape
from nextpick.models.blocks.factorisation import Factorisation, FactorisationConfig
from nextpick.models.blocks.users import PersonalConfig, Users
from nextpick.training.windows import Windows


class BPRConfig(FactorisationConfig, PersonalConfig):
    pass


class BPR(Factorisation):
    """user . item, whatever the order of events."""

    Config = BPRConfig

    def __init__(self, config: BPRConfig, shape: Shape) -> None:
        super().__init__(config, shape)
        self.users = Users(config, shape)

    def forward(self, batch: Windows) -> Tensor:
        return self.users(batch, self.output)
