"""Settings as people type them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any

from nextpick.errors import InputError

_COMMA = re.compile(r",(?![^\[]*\])")  # but not one inside a list such as [64,128]


def parse_settings(pairs: Iterable[str] | None) -> dict[str, Any]:
    """
    >>> parse_settings(["epochs=2", "head=linear"])
    {'epochs': 2, 'head': 'linear'}
    """
    settings = {}
    for pair in pairs or ():
        key, equals, value = pair.partition("=")
        if not key.strip() or not equals:
            raise InputError(f"{pair!r} is no setting. Write KEY=VALUE, as in epochs=5.")
        settings[key.strip()] = _value_of(value)
    return settings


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
    pairs = _COMMA.split(text[len(name) + 1 :])
    if not name or not all(pair.find("=") > 0 for pair in pairs):
        raise InputError(f"{text!r} is no model. Write NAME or NAME:KEY=VALUE,KEY=VALUE, as in narm:epochs=2.")
    return name, parse_settings(pairs)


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
    """JSON, or else text."""
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return text.strip()
