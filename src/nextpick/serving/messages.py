"""What requests may hold, with the limits, and what answers look like in the documentation."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    StrictBool,
    Tag,
    WithJsonSchema,
    model_validator,
)

from nextpick.data.histories import NO_TIME
from nextpick.data.limits import ID_BYTES
from nextpick.data.queries import id_text, microseconds
from nextpick.errors import InputError

MOST_BYTES = 2_000_000  # of a body
MOST_EVENTS = 1000  # in one post
MOST_IDS = 10_000  # in a history, or in a filter
MOST_CATEGORIES = 100
MOST_K = 1000
MOST_K_EXPLAINED = 100


def storable(text: str) -> str:
    """PostgreSQL holds no NUL, and indexes no long text."""
    if not 0 < len(text.encode()) <= ID_BYTES or "\0" in text:
        raise InputError(f"An id has from 1 to {ID_BYTES} bytes, and no NUL character.")
    return text


Id = Annotated[
    str,
    BeforeValidator(id_text),
    AfterValidator(storable),
    WithJsonSchema({"anyOf": [{"type": "string", "minLength": 1, "maxLength": ID_BYTES}, {"type": "integer"}]}),
]
Time = Annotated[
    int,
    BeforeValidator(microseconds),
    WithJsonSchema({"anyOf": [{"type": "string", "format": "date-time"}, {"type": "number"}, {"type": "null"}]}),
    Field(default_factory=lambda: NO_TIME, description="ISO 8601, or an epoch in seconds or milliseconds."),
]
K = Annotated[int, Field(ge=1, le=MOST_K, description="The length of the list.")]
OneOrMore = BeforeValidator(lambda given: given if isinstance(given, list) else [] if given is None else [given])
Ids = Annotated[tuple[Id, ...], Field(max_length=MOST_IDS), OneOrMore]
Categories = Annotated[tuple[Id, ...], Field(max_length=MOST_CATEGORIES, description="In any of these."), OneOrMore]


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)  # a misspelt filter must not be ignored


class PastEvent(Message):
    item: Id
    time: Time
    type: Id | None = None
    session: Id | None = None


IdOrEvent = Annotated[
    Annotated[Id, Tag("id")] | Annotated[PastEvent, Tag("event")],
    Discriminator(lambda given: "event" if isinstance(given, dict) else "id"),
]


class NewEvent(PastEvent):
    user: Id | None = None
    id: Id | None = Field(None, description="An id that was sent before makes the event a no-op.")

    @model_validator(mode="after")
    def _check_owner(self) -> NewEvent:
        if self.user is None and self.session is None:
            raise ValueError("An event needs a user or a session.")
        return self


class NewEvents(Message):
    model_config = ConfigDict(json_schema_extra={"examples": [{"events": [{"user": "42", "item": "318"}]}]})

    events: list[NewEvent] = Field(max_length=MOST_EVENTS)


class Filters(Message):
    k: K = 10
    deny: Ids = ()
    category: Categories = ()


class StoredQuestion(Filters):
    explain: bool = Field(False, description="Say which events count most for each item. This runs the model.")

    @model_validator(mode="after")
    def _check_explained(self) -> StoredQuestion:
        if self.explain and self.k > MOST_K_EXPLAINED:
            raise ValueError(f"With explain, k is at most {MOST_K_EXPLAINED}.")
        return self


class Question(StoredQuestion):
    model_config = ConfigDict(json_schema_extra={"examples": [{"history": ["318", "296"], "k": 10}]})

    history: list[IdOrEvent] = Field(max_length=MOST_IDS, description="Item ids, or events. Oldest first.")
    seen: Literal["auto", "keep", "drop"] = "auto"
    allow: Ids | None = None
    new_visit: bool = Field(False, description="The owner has just come back, rather than going on.")


class Search(Message):
    q: str = Field("", max_length=200, description="Part of a title, or an id.")
    item: Ids = Field((), description="Ids to look up, in place of a search.")
    k: K = 10


class Availability(Message):
    available: StrictBool


class Receipt(BaseModel):
    stored: int
    repeated: int


class User(BaseModel):
    user: str
    history: list[str]
    vector: list[float]


class Item(BaseModel):
    item: str
    title: str | None = None
    categories: list[str]
    available: bool


class Items(BaseModel):
    items: list[Item]


class Problem(BaseModel):
    detail: str


def documented(path: str, query: type[Message] = Message, body: type[Message] | None = None) -> dict[str, Any]:
    """The OpenAPI description of a route that reads its own request."""
    ids, fields = re.findall(r"{(\w+)", path), query.model_json_schema()["properties"]
    parameters = [{"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in ids]
    parameters += [{"name": name, "in": "query", "schema": schema} for name, schema in fields.items()]
    if body is None:
        return {"parameters": parameters}
    schema = body.model_json_schema()
    content = {"application/json": {"schema": _inlined(schema, schema.pop("$defs", {}))}}
    return {"parameters": parameters, "requestBody": {"required": True, "content": content}}


def _inlined(schema: Any, definitions: dict[str, Any]) -> Any:
    if isinstance(schema, list):
        return [_inlined(part, definitions) for part in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _inlined(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    return {key: _inlined(part, definitions) for key, part in schema.items()}
