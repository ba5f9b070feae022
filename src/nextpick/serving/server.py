"""Starting the service: check everything, fill the store, then hand over to the workers."""

from __future__ import annotations

import gc
import json
import multiprocessing
import os
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from itertools import takewhile

import torch
import uvicorn
from fastapi import FastAPI

from nextpick.errors import InputError
from nextpick.folder import current_version
from nextpick.serving.app import create_app
from nextpick.serving.database import default_location
from nextpick.serving.engine import Engine
from nextpick.serving.guard import is_loopback
from nextpick.serving.importing import import_users
from nextpick.serving.metrics import SHARED_FOLDER
from nextpick.serving.service import Service
from nextpick.serving.store import Store

KEY = "NEXTPICK_API_KEY"
HANDOVER = "NEXTPICK_WORKER"  # workers are new processes, and the environment shows in no process list
NOTE_EVERY = 3.0  # seconds
DERIVING_SECONDS = 10  # before the service opens; a million users would keep it shut for minutes

Note = Callable[[str], object]


def run(
    folder: str | os.PathLike[str], db: str | None, host: str, port: int, workers: int, note: Note, show: Note | None
) -> None:
    """`note` gets progress, and `show` the address of the page once it answers."""
    if not is_loopback(host) and not _key():
        raise InputError(
            f"Serving on {host!r} lets other machines read and erase users. Set {KEY} to a long random secret, "
            "or leave --host out."
        )
    current_version(folder)  # no database is made for a model that is not there
    port, db = _free_port(host, port), db or default_location(folder)
    with Store(db, create=True) as store:
        _fill(store, folder, note)
    threading.Thread(target=_announce, args=(host, port, note, show), daemon=True).start()
    os.environ[HANDOVER] = json.dumps([os.fspath(folder), db])
    with ExitStack() as stack:
        if workers > 1:
            os.environ[SHARED_FOLDER] = stack.enter_context(tempfile.TemporaryDirectory(prefix="nextpick-metrics-"))
        uvicorn.run(
            f"{__name__}:worker",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            ws="none",
            access_log=False,  # paths hold users' ids
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=15,
            timeout_worker_healthcheck=120,  # a worker is silent while it loads a large model
        )


def worker() -> FastAPI:
    torch.set_num_threads(1)  # batches are small, and the other cores belong to the other workers
    if parent := multiprocessing.parent_process():
        threading.Thread(target=_stop_after, args=(parent,), daemon=True).start()
    folder, db = json.loads(os.environ[HANDOVER])
    gc.collect()
    gc.freeze()  # a full collection would walk all of PyTorch's objects, with requests waiting
    return create_app(Service(folder, Store(db)), _key())


def _key() -> str | None:
    return os.environ.get(KEY, "").strip() or None


def _free_port(host: str, port: int) -> int:
    """Find out now, rather than after a long import."""
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            return probe.getsockname()[1]
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Try --host or --port.") from error


def _fill(store: Store, folder: str | os.PathLike[str], note: Note) -> None:
    def with_notes(steps: Iterable[int], text: str) -> None:
        last = time.monotonic()
        for done in steps:
            if time.monotonic() - last > NOTE_EVERY:
                note(text.format(f"{done:,}"))
                last = time.monotonic()

    engine = Engine(folder, store)
    log = engine.model.log
    note(f"Model: {engine.model.card.model}, {len(log.items):,} items. Store: {store.database.name}")
    with_notes(import_users(store, engine.version, log), f"Imported {{}} of {len(log.users):,} users")
    deadline = time.monotonic() + DERIVING_SECONDS
    with_notes(takewhile(lambda _: time.monotonic() < deadline, engine.derive_all()), "Stored the vectors of {} users")
    if store.stale_users(engine.version, "", 1):
        note("The other users' vectors are stored in the background, or when their lists are asked for.")


def _announce(host: str, port: int, note: Note, show: Note | None) -> None:
    host = {"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}.get(host, host)
    while True:
        with suppress(OSError), socket.create_connection((host, port), timeout=1):
            break
        time.sleep(0.05)
    address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    note(f"Try it at {address}. The routes are at {address}/docs. Ctrl-C stops it.")
    if show:
        show(address)


def _stop_after(parent: multiprocessing.process.BaseProcess) -> None:
    """A worker that outlived a killed parent would hold the port."""
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
