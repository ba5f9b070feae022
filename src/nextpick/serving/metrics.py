"""Counts and durations of requests, for Prometheus. Labels hold routes, never ids."""

from __future__ import annotations

import os
import time
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, generate_latest, multiprocess
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # the library's own variable: workers count in files there
BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.02, 0.04, 0.1, 0.25, 1, 5)

_registry = CollectorRegistry()
_seconds = Histogram(
    "nextpick_request_seconds", "Time to answer a request.", ("route", "status"), buckets=BUCKETS, registry=_registry
)
_labelled = cache(_seconds.labels)


class Measured:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        began, status = time.perf_counter(), 500

        async def sending(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self.app(scope, receive, sending)
        finally:
            route = getattr(scope.get("endpoint"), "__name__", "other")
            _labelled(route, status).observe(time.perf_counter() - began)


def exposition() -> bytes:
    if SHARED_FOLDER not in os.environ:
        return generate_latest(_registry)
    multiprocess.MultiProcessCollector(of_all_workers := CollectorRegistry())
    return generate_latest(of_all_workers)
