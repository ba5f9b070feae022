"""One list, in the user's own ids."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class Reason:
    """An event of the history, and how far the item's score falls without it."""

    item: str
    position: int  # in the history, oldest first, from 0
    contribution: float
    title: str | None = None


@dataclass(frozen=True, slots=True)
class Pick:
    item: str
    score: float
    title: str | None = None
    because: list[Reason] | None = None


@dataclass(frozen=True, slots=True)
class Recommendations:
    items: list[Pick]
    basis: Literal["history", "popular"] = "history"  # "popular" when the model had nothing to go on
    unknown: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[Pick]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Pick:
        return self.items[index]

    @property
    def ids(self) -> list[str]:
        return [pick.item for pick in self.items]

    def to_dict(self) -> dict[str, Any]:
        """The form that the command line and the service give as JSON."""
        return {"items": [_present(pick) for pick in self.items], "basis": self.basis, "unknown": self.unknown}


def _present(record: Pick | Reason) -> dict[str, Any]:
    values = {name: value for name in record.__slots__ if (value := getattr(record, name)) is not None}
    if "because" in values:
        values["because"] = [_present(reason) for reason in values["because"]]
    return values
