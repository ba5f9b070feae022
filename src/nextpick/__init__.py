"""What will this person want next? From an event log to recommendations."""

import importlib
from typing import TYPE_CHECKING, Any

from nextpick.errors import InputError

if TYPE_CHECKING:
    from nextpick.api import load, train
    from nextpick.data.inspecting import inspect
    from nextpick.data.preparing import prepare
    from nextpick.data.reading import read_events
    from nextpick.describing import describe_model, list_models
    from nextpick.evaluation.study import evaluate
    from nextpick.recommender import Recommender
    from nextpick.updating import update

__all__ = [
    "InputError",
    "Recommender",
    "describe_model",
    "evaluate",
    "inspect",
    "list_models",
    "load",
    "prepare",
    "read_events",
    "train",
    "update",
]

# Each name is imported when it is first used, so that `nextpick --help` does not wait for PyTorch.
_HOMES = {
    "Recommender": "recommender",
    "describe_model": "describing",
    "evaluate": "evaluation.study",
    "inspect": "data.inspecting",
    "list_models": "describing",
    "load": "api",
    "prepare": "data.preparing",
    "read_events": "data.reading",
    "train": "api",
    "update": "updating",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nextpick' has no attribute {name!r}")
    return getattr(importlib.import_module(f"nextpick.{_HOMES[name]}"), name)
