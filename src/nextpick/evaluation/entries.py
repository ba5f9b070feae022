"""What is compared: each model with its settings, and each point of a sweep."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from nextpick import models
from nextpick.errors import InputError
from nextpick.settings import parse_model, text_of


@dataclass(frozen=True)
class Entry:
    family: str  # the model as it was named; a sweep chooses one entry of each family
    model: str
    settings: dict[str, Any]
    swept: dict[str, Any]  # those of the settings that a sweep gave

    @property
    def label(self) -> str:
        """Text that names this entry when it is given as a model."""
        pairs = ",".join(f"{key}={text_of(value)}" for key, value in self.swept.items())
        return self.family + (pairs and ("," if "=" in self.family else ":") + pairs)


def entries_of(names: Iterable[str], settings: Mapping[str, Any], sweep: Mapping[str, Sequence[Any]]) -> list[Entry]:
    """Common settings and sweeps reach the models that have them. A model's own settings come first."""
    if both := settings.keys() & sweep.keys():
        raise InputError(f"{min(both)} is both set and swept. Give it to --set or to --sweep.")
    grid = {key: _distinct(key, values) for key, values in sweep.items()}
    entries: list[Entry] = []
    valid: dict[str, Any] = {}
    for family in dict.fromkeys(names):
        model, own = parse_model(family)
        config = models.find(model).Config
        valid |= config.model_fields
        common = {key: value for key, value in settings.items() if key in config.model_fields}
        keys = [key for key in grid if key in config.model_fields and key not in own]
        for values in itertools.product(*(grid[key] for key in keys)):
            swept = dict(zip(keys, values, strict=True))
            entries.append(Entry(family, model, common | swept | own, swept))
            config.parse(entries[-1].settings)
    if not entries:
        raise InputError(f"Name at least one model. The models are: {', '.join(models.MODELS)}.")
    if unknown := [key for key in (*settings, *sweep) if key not in valid]:
        raise InputError(f"Bad setting. {unknown[0]}: no such setting. The settings are: {', '.join(valid)}.")
    labels = [entry.label for entry in entries]
    if twice := [label for label in labels if labels.count(label) > 1]:
        raise InputError(f"{twice[0]} is both a model and a point of the sweep. Leave one out.")
    return entries


def _distinct(key: str, values: Sequence[Any]) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Sequence) or not values:
        raise InputError(f"A sweep gives each setting a list of values, and {key} has {values!r}.")
    return list({text_of(value): value for value in values}.values())
