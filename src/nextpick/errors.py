"""The errors that users are meant to see."""

from collections.abc import Iterable


class InputError(ValueError):
    """A problem with the user's files, options or model folder. The message names the cause and the remedy."""


class NoColumnError(InputError):
    """A log lacks the column that a reading option needs."""

    def __init__(self, message: str, option: str = "") -> None:
        super().__init__(message)
        self.option = option


class DivergedError(InputError):
    """A model produced numbers that are not finite."""


def listed(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, cut short when there are many."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")
