"""The registry. A model is a `Scorer`, or a `Network`, which the one trainer turns into a scorer."""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from nextpick.errors import InputError

if TYPE_CHECKING:
    from nextpick.data.shape import Shape
    from nextpick.models.scorer import Scorer
    from nextpick.training.network import Network

DEFAULT = "blend"
MODELS = {
    "blend": "nextpick.models.blend:Blend",
    "sasrec": "nextpick.models.sasrec:SASRec",
    "narm": "nextpick.models.narm:NARM",
    "gru4rec": "nextpick.models.gru4rec:GRU4Rec",
    "ddosrec": "nextpick.models.ddosrec:DdosRec",
    "cosrec": "nextpick.models.cosrec:CosRec",
    "caser": "nextpick.models.caser:Caser",
    "fpmc": "nextpick.models.fpmc:FPMC",
    "fmc": "nextpick.models.fmc:FMC",
    "bpr": "nextpick.models.bpr:BPR",
    "transitions": "nextpick.models.transitions:Transitions",
    "popular": "nextpick.models.popular:Popular",
}


def find(name: str) -> type[Scorer] | type[Network]:
    """A model of ours by name, or someone else's as `module:Class`."""
    if name not in MODELS and ":" not in name:
        raise InputError(f"Unknown model {name!r}. The models are: {', '.join(MODELS)}.")
    try:
        model = pkgutil.resolve_name(MODELS.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import the model {name!r}: {error}. Install it, or set PYTHONPATH.") from error
    if not hasattr(model, "Config"):
        raise InputError(f"{name!r} is not a model. A model is a subclass of Network or Scorer, with a Config.")
    return model


def build(name: str, settings: Mapping[str, Any], shape: Shape) -> Scorer:
    """An untrained model, with the defaults that suit the data wherever `settings` is silent."""
    from nextpick.models.neural import Neural
    from nextpick.training.network import Network

    model = find(name)
    config = model.Config.resolve(settings, shape)
    return Neural(model(config, shape)) if issubclass(model, Network) else model(config, shape)
