"""What is compared: each model with its settings, and each point of a sweep."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from nextpick import models
from nextpick.errors import InputError

_COMMA = re.compile(r",(?![^\[]*\])")  # but not one inside a list such as [64,128]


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


def parse_model(text: str) -> tuple[str, dict[str, Any]]:
    """
    >>> parse_model("narm:epochs=2,head=linear"), parse_model("my_module:MyModel:widths=[8,16]")
    (('narm', {'epochs': 2, 'head': 'linear'}), ('my_module:MyModel', {'widths': [8, 16]}))
    """
    if not isinstance(text, str):
        raise InputError(f"A model is named by text, such as 'narm:epochs=2' or 'my_module:MyModel', not {text!r}.")
    if "=" not in text:
        return text, {}
    name = text.partition("=")[0].rpartition(":")[0]
    pairs = [pair.partition("=") for pair in _COMMA.split(text[len(name) + 1 :])]
    if not name or not all(key and equals for key, equals, _ in pairs):
        raise InputError(f"{text!r} is no model. Write NAME or NAME:KEY=VALUE,KEY=VALUE, as in narm:epochs=2.")
    return name, {key.strip(): _value_of(value) for key, _, value in pairs}


def parse_sweep(texts: Iterable[str]) -> dict[str, list[Any]]:
    """
    >>> parse_sweep(["depth=1,2", "head=linear,h2d"])
    {'depth': [1, 2], 'head': ['linear', 'h2d']}
    """
    sweep: dict[str, list[Any]] = {}
    for text in texts:
        key, _, values = (part.strip() for part in text.partition("="))
        if not key or not values:
            raise InputError(f"{text!r} is no sweep. Write KEY=A,B, as in --sweep epochs=5,10.")
        sweep.setdefault(key, []).extend(map(_value_of, _COMMA.split(values)))
    return sweep


def text_of(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), default=str)


def _value_of(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return text.strip()


def _distinct(key: str, values: Sequence[Any]) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Sequence) or not values:
        raise InputError(f"A sweep gives each setting a list of values, and {key} has {values!r}.")
    return list({text_of(value): value for value in values}.values())
