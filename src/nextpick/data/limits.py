"""The largest logs that are accepted. Each limit lies well above real use and below what the arrays can index."""

from dataclasses import dataclass

from nextpick.errors import InputError


@dataclass(frozen=True)
class Limit:
    most: int
    what: str
    remedy: str

    def check(self, count: int, where: str) -> None:
        if count > self.most:
            raise InputError(f"{where} has {count:,} {self.what}, and the limit is {self.most:,}. {self.remedy}")


EVENTS = Limit(2_000_000_000, "events", "Use the newer part of the log.")
ITEMS = Limit(50_000_000, "items", "Check that --item-col names the item, and not an id of the event.")
HISTORY = Limit(10_000_000, "events", "Remove that robot or shared id, or name the right column with --user-col.")
TYPES = Limit(1000, "event types", "Name the right column with --type-col, or ignore it with --type-col none.")
SOURCES = Limit(1000, "sources", "Read files of one origin as one source, with a glob.")
ID_BYTES = 2048
