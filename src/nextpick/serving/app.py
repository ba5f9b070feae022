"""The routes, the page and the guard as one application."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from nextpick.errors import InputError
from nextpick.serving.database import DatabaseDownError
from nextpick.serving.guard import Guard
from nextpick.serving.metrics import Measured
from nextpick.serving.routes import direct_routes, router
from nextpick.serving.service import Service, logger

PAGE = Path(__file__).parent / "page"


def create_app(service: Service, key: str | None = None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        follower = threading.Thread(target=service.follow_folder, daemon=True)
        follower.start()
        yield
        service.stopping.set()
        await asyncio.to_thread(follower.join)
        service.store.database.close()

    app = FastAPIOffline(
        title="nextpick",
        version=version("nextpick"),
        redoc_url=None,
        routes=[*direct_routes, *router.routes],
        lifespan=lifespan,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # its records would hold users' ids
        swagger_ui_parameters={"validatorUrl": None},
        exception_handlers={InputError: _refused, DatabaseDownError: _unavailable},
    )
    app.state.service = service
    app.add_api_route("/", page, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=PAGE), name="static")
    app.add_middleware(Guard, key=key)
    app.add_middleware(Measured)
    if key:  # so that /docs has a field for it
        schema = app.openapi()
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"key": []}]
    return app


async def page() -> FileResponse:
    return FileResponse(PAGE / "index.html")


async def _refused(_: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 422)


async def _unavailable(_: Request, error: Exception) -> JSONResponse:
    """The cause is for the operator: it names hosts and files."""
    _warn_once(str(error), int(time.monotonic() / 10))
    return JSONResponse({"detail": "The database is unavailable. Try again soon."}, 503, {"Retry-After": "1"})


@lru_cache(maxsize=8)
def _warn_once(cause: str, period: int) -> None:
    logger.warning("%s", cause)
