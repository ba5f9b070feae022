"""Lengths of time as people type them."""

import re

from nextpick.errors import InputError

SECONDS = {
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86_400),
    **dict.fromkeys(("w", "week", "weeks"), 7 * 86_400),
}
PART = r"\s*(\d{1,9}(?:\.\d+)?)\s*([a-z]+)"


def parse_duration(text: str) -> float:
    """A duration in seconds.

    >>> parse_duration("1h30m")
    5400.0
    """
    typed = text.strip().lower()
    parts = re.findall(PART, typed) if re.fullmatch(f"(?:{PART})+", typed) else []
    if all(unit in SECONDS for _, unit in parts) and (total := sum(float(n) * SECONDS[unit] for n, unit in parts)):
        return total
    raise InputError(f"{text!r} is no length of time. Give a number above 0 and a unit, such as 90s, 30m, 2h or 1d")
