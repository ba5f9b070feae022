"""A service in a process of its own, and two trials of it. The benchmark runs many rounds, and the tests a few."""

from __future__ import annotations

import itertools
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from nextpick import Recommender
from nextpick.folder import current_version
from nextpick.serving.store import Store

CLIENTS = 8


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition: Callable[[], object], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still waiting after {seconds} seconds.")
        time.sleep(0.05)


@contextmanager
def listening(command: Sequence[object]) -> Iterator[str]:
    """Start a server, and give its address once it is healthy. Leaving the block is `kill -9` for all its workers."""
    address = f"http://127.0.0.1:{(port := free_port())}"
    arguments = [sys.executable, "-m", *map(str, command), "--port", str(port)]
    with tempfile.TemporaryDirectory() as scratch, (notes := Path(scratch, "notes")).open("w") as file:
        environment = os.environ | {"TMPDIR": scratch, "NEXTPICK_API_KEY": ""}
        process = subprocess.Popen(arguments, stdout=file, stderr=file, env=environment, start_new_session=True)

        def healthy() -> bool:
            if process.poll() is not None:
                raise RuntimeError(f"The server ended:\n{notes.read_text()}")
            with suppress(httpx.TransportError):
                return client.get("/health").is_success
            return False

        def workers_started() -> bool:
            wanted = int(arguments[arguments.index("--workers") + 1])
            return healthy() and notes.read_text().count("Application startup complete") >= wanted

        try:
            with connect(address) as client:
                wait_until(workers_started, 1800)
            yield address
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def serve_command(folder: Path, db: str, workers: int) -> list[object]:
    return ["nextpick", "serve", folder, "--db", db, "--workers", workers]


def connect(address: str) -> httpx.Client:
    return httpx.Client(base_url=address, timeout=30, trust_env=False, verify=False)  # there is no TLS to set up


def kill_rounds(folder: Path, db: str, workers: int, rounds: int) -> dict[str, int]:
    """Kill the service amid concurrent posts for a few users. Each next round begins by sending the last posts again.

    Each post holds two events, and each event has an item of its own, so the store shows what became of it.
    """
    run, numbers, chance = uuid.uuid4().hex, itertools.count(), random.Random(0)
    acknowledged: set[int] = set()
    again: list[list[int]] = [[] for _ in range(CLIENTS)]

    def post(address: str, client_number: int) -> None:
        with connect(address) as client, suppress(httpx.TransportError):
            for number in itertools.chain(again[client_number].copy(), numbers):
                again[client_number] = [*again[client_number][-1:], number]  # one acknowledged, and one in doubt
                names = [f"{run} {number} {half}" for half in "ab"]
                events = [{"user": f"{run} {number % 3}", "item": name, "id": name} for name in names]
                client.post("/v1/events", json={"events": events}).raise_for_status()
                acknowledged.add(number)

    for _ in range(rounds):
        enough = len(acknowledged) + chance.randrange(50, 300)
        with ThreadPoolExecutor(CLIENTS) as pool, listening(serve_command(folder, db, workers)) as address:
            posters = [pool.submit(post, address, number) for number in range(CLIENTS)]
            wait_until(lambda enough=enough: len(acknowledged) >= enough)
        for poster in posters:
            poster.result()
    with Store(db) as store:
        histories = store.histories(f"u:{run} {user}" for user in range(3))
    copies = Counter(event.item for history in histories.values() for event in history)
    halves = Counter(int(item.split()[1]) for item in copies)
    return {
        "acknowledged": 2 * len(acknowledged),
        "lost": sum(2 - halves[number] for number in acknowledged),
        "doubled": sum(count - 1 for count in copies.values()),
        "half stored": sum(count == 1 for count in halves.values()),
    }


def swap_rounds(address: str, folder: Path, models: Sequence[Recommender], rounds: int) -> dict[str, int]:
    """Save the models over the folder in turn, amid reads and writes, and wait each time for the service to follow."""
    done, items = threading.Event(), models[0].log.items.ids[:50]

    def ask(seed: int) -> Counter[bool]:
        chance, outcomes = random.Random(seed), Counter[bool]()
        with connect(address) as client:
            while not done.is_set():
                user, history = f"swap-{chance.randrange(20)}", chance.choices(items, k=3)
                for method, path, body in [
                    ("POST", "/v1/events", {"events": [{"user": user, "item": history[0]}]}),
                    ("GET", f"/v1/users/{user}/recommendations", None),
                    ("POST", "/v1/recommendations", {"history": history}),
                ]:
                    try:
                        outcomes[client.request(method, path, json=body).is_success] += 1
                    except httpx.TransportError:
                        outcomes[False] += 1
        return outcomes

    with ThreadPoolExecutor(CLIENTS) as pool, connect(address) as client:
        askers = [pool.submit(ask, seed) for seed in range(CLIENTS)]
        try:
            for model in itertools.islice(itertools.cycle(models), rounds):
                model.save(folder)
                wait_until(lambda: client.get("/health").json()["version"] == current_version(folder))
        finally:
            done.set()
    outcomes = sum((asker.result() for asker in askers), Counter[bool]())
    return {"requests": outcomes.total(), "failed": outcomes[False]}
