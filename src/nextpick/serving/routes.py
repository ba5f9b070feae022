"""The routes. Their docstrings are the text at /docs."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic_core import to_json
from starlette.routing import Route

from nextpick.answers import Recommendations
from nextpick.serving import messages, metrics
from nextpick.serving.batching import in_thread
from nextpick.serving.messages import Availability, Filters, NewEvents, Question, Search, StoredQuestion
from nextpick.serving.requests import path_id, read_body, read_query
from nextpick.serving.service import Service
from nextpick.serving.store import Posted
from nextpick.serving.tables import SESSION, USER

Handler = Callable[[Request], Awaitable[Response]]

router = APIRouter(responses={"4XX": {"model": messages.Problem}, 503: {"model": messages.Problem}})
direct_routes: list[Route] = []


def route(method: str, path: str, answer: Any = None, status: int = 200, **reads: Any) -> Callable[[Handler], Handler]:
    """FastAPI describes the route, and Starlette runs it: a handler that reads its own request needs no more."""

    def register(handler: Handler) -> Handler:
        described = {"response_model": answer, "openapi_extra": messages.documented(path, **reads)}
        router.add_api_route(path, handler, methods=[method], status_code=status, **described)
        direct_routes.append(Route(path, handler, methods=[method]))
        return handler

    return register


def service(request: Request) -> Service:
    return request.scope["app"].state.service


def as_json(content: bytes | dict[str, Any]) -> Response:
    return Response(content if isinstance(content, bytes) else to_json(content), media_type="application/json")


@route("GET", "/v1/users/{user:id}/recommendations", Recommendations, query=StoredQuestion)
async def user_list(request: Request) -> Response:
    """A list from the user's stored events. An unknown user gets the popular list."""
    asked = read_query(request, StoredQuestion)
    return as_json(await service(request).engine.stored_list(USER + path_id(request), asked))


@route("POST", "/v1/recommendations", Recommendations, body=Question)
async def history_list(request: Request) -> Response:
    """A list for the history given. Nothing is stored."""
    asked = await read_body(request, Question)
    return as_json(await service(request).engine.posted_list(asked))


@route("POST", "/v1/events", messages.Receipt, body=NewEvents)
async def add_events(request: Request) -> Response:
    """Store all of the events or none. They are on disk when the answer comes."""
    events = (await read_body(request, NewEvents)).events
    stored = await service(request).add([Posted(e.item, e.user, e.session, e.time, e.type, e.id) for e in events])
    return as_json({"stored": stored, "repeated": len(events) - stored})


@route("GET", "/v1/sessions/{session:id}/recommendations", Recommendations, query=StoredQuestion)
async def session_list(request: Request) -> Response:
    """A list from the session's stored events. Once someone has logged in during it, their list."""
    asked = read_query(request, StoredQuestion)
    return as_json(await service(request).engine.stored_list(SESSION + path_id(request), asked))


@route("GET", "/v1/users/{user:id}", messages.User)
async def show_user(request: Request) -> Response:
    """The user's items, oldest first, and the vector that stands for them now."""
    if (user := await service(request).engine.user(path_id(request))) is None:
        raise HTTPException(404, "There is no such user. Ids are compared as text.")
    return as_json(user)


@route("DELETE", "/v1/users/{user:id}", status=204)
async def erase_user(request: Request) -> Response:
    """Erase the user's events and vector. No restart or new model brings them back."""
    await in_thread(service(request).store.erase, path_id(request))
    return Response(status_code=204)


@route("GET", "/v1/items", messages.Items, query=Search)
async def find_items(request: Request) -> Response:
    """Search titles, or look ids up."""
    asked, engine = read_query(request, Search), service(request).engine
    await engine.refresh()
    log = engine.model.log
    found = list(asked.item)
    if not found and asked.q:
        by_title = log.catalogue.search(asked.q, asked.k) if log.catalogue else []
        found = list(dict.fromkeys([asked.q] * (asked.q in log.items) + by_title))[: asked.k]
    items = [
        messages.Item(
            item=item,
            title=engine.model.title(item),
            categories=log.catalogue.categories(item) if log.catalogue else [],
            available=item not in engine.unavailable,
        )
        for item in found
    ]
    return as_json(messages.Items(items=items).model_dump(exclude_none=True))


@route("GET", "/v1/items/{item:id}/similar", Recommendations, query=Filters)
async def similar_items(request: Request) -> Response:
    """The items that are most like this one."""
    item, asked, engine = path_id(request), read_query(request, Filters), service(request).engine
    if engine.model.unknown([item]):
        raise HTTPException(404, "The model knows no such item. Ids are compared as text.")
    return as_json(await engine.similar(item, asked))


@route("PUT", "/v1/items/{item:id}", Availability, body=Availability)
async def set_availability(request: Request) -> Response:
    """Take an item out of every list at once, or put it back."""
    available, running = (await read_body(request, Availability)).available, service(request)
    await in_thread(running.store.set_available, running.engine.model.log.item_id(path_id(request)), available)
    return as_json({"available": available})


@route("GET", "/health")
async def health(request: Request) -> Response:
    """200 when lists can be made, and 503 while the database is down. `current` is false while a new model fails."""
    running = service(request)
    await (engine := running.engine).refresh()
    model = {"model": engine.model.card.model, "version": engine.version, "current": running.problem is None}
    return as_json({"status": "ok", **model})


@router.get("/metrics", response_class=Response)
def prometheus() -> Response:
    """Requests by route and status, with their durations, over all workers."""
    return Response(metrics.exposition(), media_type=CONTENT_TYPE_LATEST)
