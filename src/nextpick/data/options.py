"""The options that every way of reading a log shares: Python keywords, command-line flags and recipe keys."""

from __future__ import annotations

import codecs
from datetime import timedelta
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from nextpick.data.durations import parse_duration
from nextpick.errors import InputError

CALENDAR_DAY = "day"


def _split_names(value: Any) -> Any:
    """Accept "a,b" and ["a", "b"] alike."""
    given = value if isinstance(value, list | tuple) else [value]
    return tuple(name.strip() for names in given if names is not None for name in str(names).split(","))


Names = Annotated[tuple[str, ...], BeforeValidator(_split_names)]


class Checked(BaseModel):
    """Values that users type, refused in their own terms."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True)

    @classmethod
    def parse(cls, values: dict[str, Any], where: str = "") -> Self:
        try:
            return cls(**values)
        except ValidationError as error:
            fault = error.errors()[0]
            name = ".".join(map(str, fault["loc"]))
            if fault["type"] == "extra_forbidden":
                valid = ", ".join(cls.model_fields if len(fault["loc"]) == 1 else Thinning.model_fields)
                raise InputError(f"{where}Unknown option {name!r}. The valid ones are: {valid}.") from None
            raise InputError(f"{where}{name}: {fault['msg'].removeprefix('Value error, ')}.") from None

    def given(self) -> dict[str, Any]:
        """The options that were set, as keywords."""
        return self.model_dump(exclude_unset=True)


class Thinning(Checked):
    """An item with n > `above` events is trained on a random `keep + n // plus_one_in` of them."""

    above: int = Field(1000, ge=1)
    keep: int = Field(500, ge=1)
    plus_one_in: int = Field(50, ge=1)
    seed: int = Field(0, ge=0)


class ReadOptions(Checked):
    """How to read a log. Each description is the help text of the flag with that name."""

    user_col: str | None = Field(None, description="The column of user ids.")
    item_col: str | None = Field(None, description="The column of item ids.")
    time_col: Names = Field((), max_length=2, description="The column of times, or two: date,clock. 'none' ignores it.")
    session_col: str | None = Field(None, description="The column of session ids. 'none' ignores it.")
    type_col: str | None = Field(None, description="The column of event types, such as view and purchase.")
    rating_col: str | None = Field(None, description="The column that --min-rating reads.")
    columns: Names = Field((), description="Column names for a log with no header, such as user,item,rating,time.")
    item_columns: Names = Field((), description="Column names for a catalogue with no header, such as item,title.")
    encoding: str = Field("utf-8", description="The encoding of text files, such as latin-1, gbk or utf-16.")
    time_format: str | None = Field(
        None, description="day-first, month-first, s, ms, us, ns, excel, or a pattern such as %d/%m/%Y."
    )
    timezone: str = Field("UTC", description="The zone of times that name none, and of calendar days.")
    newest_first: bool | None = Field(None, description="Whether, at equal times, the newer row comes first.")
    session_gap: str | None = Field(
        None, description="Open a session after this long a pause (30m, 1d), or on each calendar day (day)."
    )
    min_rating: float | None = Field(None, allow_inf_nan=False, description="Keep rows rated at least this.")
    event_type: Names = Field((), description="Keep rows of these types.")
    seen_type: Names = Field((), description="Only events of these types make an item count as seen.")
    min_item_events: int = Field(1, ge=1, description="Drop items with fewer events.")
    min_user_events: int = Field(1, ge=1, description="Drop users, and anonymous sessions, with fewer events.")
    skip_bad_rows: bool = Field(False, description="Count damaged rows and go on, instead of stopping.")

    def lasting(self) -> dict[str, Any]:
        """The options that say what the events mean, rather than how one file is written."""
        names = {name for name in type(self).model_fields if name.endswith("_col")}
        return self.model_dump(exclude_defaults=True, include=names | {"timezone", "min_rating", "event_type"})

    def for_queries(self) -> ReadOptions:
        """The same options for histories that are asked about, which the minimums never filter."""
        return self.model_copy(update={"min_item_events": 1, "min_user_events": 1})

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
        except LookupError:
            raise ValueError(f"{name!r} is no text encoding. Try utf-8, latin-1, cp1252, gbk or utf-16") from None
        return codecs.lookup(name).name

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            return "UTC" if name.upper() == "UTC" else ZoneInfo(name).key
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"{name!r} is no time zone. Give a name such as Europe/Berlin or Asia/Shanghai") from None

    @field_validator("session_gap", mode="before")
    @classmethod
    def _gap_or_day(cls, gap: Any) -> str | None:
        if gap is None:
            return None
        text = f"{gap.total_seconds()}s" if isinstance(gap, timedelta) else str(gap).strip().lower()
        if text != CALENDAR_DAY:
            parse_duration(text)
        return text
