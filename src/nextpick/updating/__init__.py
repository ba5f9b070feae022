"""Bringing a saved model up to date: what has arrived, the rows that it needs, and whether learning it did harm."""

from nextpick.updating.daily import Update, WorseModelError, update

__all__ = ["Update", "WorseModelError", "update"]
