"""A log that has been read: its histories, and the ids behind their indices."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from nextpick.data.histories import Histories
from nextpick.data.vocabulary import Vocabulary

if TYPE_CHECKING:
    from nextpick.data.catalogue import Catalogue


@dataclass(frozen=True, eq=False)
class Log:
    """One history per user, then one per anonymous session. User `u` owns history `u`."""

    histories: Histories
    items: Vocabulary
    users: Vocabulary = field(default_factory=Vocabulary)
    sessions: Vocabulary = field(default_factory=Vocabulary)
    types: Vocabulary = field(default_factory=Vocabulary)
    sources: Vocabulary = field(default_factory=Vocabulary)
    catalogue: Catalogue | None = None

    @property
    def key(self) -> Literal["user", "session"]:
        """What to call the owner of a history."""
        return "user" if len(self.users) else "session"
