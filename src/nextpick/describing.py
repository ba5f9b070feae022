"""The models and their settings, in words."""

from __future__ import annotations

import inspect
from itertools import product
from typing import Any, Literal, get_args, get_origin

from nextpick import models
from nextpick.data.shape import Shape
from nextpick.training.config import Config


def list_models() -> dict[str, str]:
    """Each model's name, and a line on what it is."""
    return {name: _about(name) for name in models.MODELS}


def describe_model(name: str) -> dict[str, Any]:
    """A model's settings. Where `follows_data` is true, the shape of the log replaces `default`."""
    config = models.find(name).Config
    adaptive, defaults = _adaptive(config), config.parse({}).model_dump(mode="json")
    settings = {
        key: {
            "default": defaults[key],
            "follows_data": key in adaptive,
            "choices": list(get_args(field.annotation)) if get_origin(field.annotation) is Literal else None,
            "description": " ".join((field.description or "").split()),
        }
        for key, field in config.model_fields.items()
    }
    return {"model": name, "about": _about(name), "settings": settings}


def _about(name: str) -> str:
    model = models.find(name)
    text = model.__doc__ or getattr(inspect.getmodule(model), "__doc__", None) or ""
    return " ".join(text.split("\n\n")[0].split())


def _adaptive(config: type[Config]) -> set[str]:
    """The settings that the config's own rules move, on logs of very different shapes."""
    given, moved = config.parse({}), set()
    for events, per_item, length, visits, repeats, timed in product(
        (2_000, 10**6, 10**8), (5, 500), (4, 200), (1, 2), (0.0, 0.3), (False, True)
    ):
        people = events // length
        shape = Shape(events, events // per_item, people, people, people * visits, events // people, repeats, timed)
        moved |= {key for key, value in config.suited(shape, given).items() if value != getattr(given, key)}
    return moved
