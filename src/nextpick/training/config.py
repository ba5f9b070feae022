"""Typed settings. Each model keeps its own beside its code."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from nextpick.data.shape import Shape
from nextpick.errors import InputError

FEWEST_STEPS = 200


class Config(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)

    horizon: int = Field(1, ge=1, le=100)
    """How many of the next items count as the answer: 1 for "next", more for "soon"."""

    @classmethod
    def suited(cls, shape: Shape, given: Self) -> dict[str, Any]:
        """Defaults that follow from the shape of the data. What the user sets overrides them."""
        return {}

    @classmethod
    def parse(cls, settings: Mapping[str, Any]) -> Self:
        try:
            return cls(**settings)
        except ValidationError as error:
            problems = "; ".join(
                f"{'.'.join(map(str, problem['loc'])) or 'settings'}: "
                + ("no such setting" if problem["type"] == "extra_forbidden" else problem["msg"])
                for problem in error.errors()
            )
            raise InputError(f"Bad setting. {problems}. The settings are: {', '.join(cls.model_fields)}.") from None

    @classmethod
    def resolve(cls, settings: Mapping[str, Any], shape: Shape) -> Self:
        return cls.parse({**cls.suited(shape, cls.parse(settings)), **settings})


class NetworkConfig(Config):
    epochs: float = Field(10, gt=0)
    """Passes over the log. Training stops sooner when validation stops improving."""
    batch_size: int = Field(2048, ge=2, le=1_000_000)
    """Positions in each step."""
    learning_rate: float = Field(0.01, gt=0)
    """The peak rate. It warms up, then falls in a straight line."""
    weight_decay: float = Field(0.0, ge=0)
    """Decoupled weight decay."""
    negatives: int = Field(1024, ge=1, le=100_000)
    """Items sampled to stand against the targets. A softmax shares them within a step."""

    @classmethod
    def suited(cls, shape: Shape, given: Self) -> dict[str, Any]:
        return cls.budget(shape, given, events=math.inf, most_epochs=given.epochs)

    @classmethod
    def budget(cls, shape: Shape, given: Self, events: float, most_epochs: float) -> dict[str, Any]:
        """Enough epochs to train on about so many `events`. A small log gets smaller batches, and enough steps."""
        batch_size = min(given.batch_size, max(128, shape.events // 64))
        epochs = min(max(events / shape.events, 2), most_epochs)
        least = FEWEST_STEPS * min(1, batch_size / shape.events)
        return {"batch_size": batch_size, "epochs": round(max(epochs, least), 1)}


class SequenceConfig(NetworkConfig):
    rivals: int = Field(7, ge=0, le=100)
    """Neighbours of each event that the softmax counts exactly, beside its sample."""

    @classmethod
    def budget(cls, shape: Shape, given: Self, events: float, most_epochs: float) -> dict[str, Any]:
        """Rivals add nothing where the sample holds a good part of the catalogue."""
        rivals = given.rivals if shape.items > 3 * given.negatives else 0
        return {**super().budget(shape, given, events, most_epochs), "rivals": rivals}
