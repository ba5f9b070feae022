"""Reading a request into a message. FastAPI's own parameters would cost more than making the list does."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import parse_qs, quote, unquote

from fastapi import HTTPException, Request
from pydantic import ValidationError
from starlette.convertors import Convertor, register_url_convertor
from starlette.requests import ClientDisconnect

from nextpick.errors import InputError
from nextpick.serving.messages import MOST_BYTES, Message, storable

M = TypeVar("M", bound=Message)

REPEATABLE = ("deny", "category", "item")
MOST_PROBLEMS = 3


class IdConvertor(Convertor[str]):
    """An id in a path that is still escaped. It may hold slashes."""

    regex = ".+"

    def convert(self, value: str) -> str:
        return unquote(value)

    def to_string(self, value: str) -> str:
        return quote(value, safe="")


register_url_convertor("id", IdConvertor())


def path_id(request: Request) -> str:
    (id_,) = request.path_params.values()
    return storable(id_)


def read_query(request: Request, kind: type[M]) -> M:
    return _parsed(request.scope["query_string"], kind)


@lru_cache(maxsize=256)  # a site asks with the same few parameters all day
def _parsed(query: bytes, kind: type[Message]) -> Any:
    given = parse_qs(query.decode("latin-1"))  # a parameter left empty is left out
    try:
        return kind.model_validate({name: all_ if name in REPEATABLE else all_[-1] for name, all_ in given.items()})
    except ValidationError as error:
        raise _refusal(error) from None


async def read_body(request: Request, kind: type[M]) -> M:
    headers = dict(request.scope["headers"])
    _check_size(int(headers.get(b"content-length", 0)))
    if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() != b"application/json":
        raise HTTPException(415, "Send JSON, with the header 'Content-Type: application/json'.")
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            _check_size(len(body))
        return kind.model_validate_json(body)
    except ClientDisconnect:
        raise HTTPException(400, "The body was cut short.") from None
    except ValidationError as error:
        raise _refusal(error) from None


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise HTTPException(413, f"A body has at most {MOST_BYTES:,} bytes. Send it in parts.")


def _refusal(error: ValidationError) -> InputError:
    def line(problem: Any) -> str:
        place = ".".join(str(step)[:50] for step in problem["loc"])
        return f"{place}: " * bool(place) + problem["msg"].removeprefix("Value error, ")[:200].rstrip(".") + "."

    return InputError(" ".join(map(line, error.errors(include_input=False)[:MOST_PROBLEMS])))
