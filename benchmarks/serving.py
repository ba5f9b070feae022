"""Load the service with wrk on loopback, beside a bare FastAPI route; or kill it and swap its model under load.

    python benchmarks/serving.py MODEL                          # SQLite, in a temporary folder
    python benchmarks/serving.py MODEL --db postgresql://...    # a scratch database: this writes to it
    python benchmarks/serving.py MODEL --rounds 20              # kill -9 and model swaps, in place of speeds

It works on a copy of the model folder. wrk shares the machine's cores with the service.
"""

from __future__ import annotations

import argparse
import json
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from fastapi import FastAPI

if TYPE_CHECKING:
    from nextpick import Recommender

VARIETY = 6000  # different requests of each kind, at most
HISTORY = 10

# Each line of the file is a path, and perhaps a tab and a body. In a body, #N becomes a new number each time.
SCRIPT = """
local paths, bodies, turn = {}, {}, 0
local json = {["Content-Type"] = "application/json"}
function init(args)
  for line in io.lines(args[1]) do
    paths[#paths + 1], bodies[#bodies + 1] = line:match("([^\\t]*)\\t?(.*)")
  end
  stamp = args[2]
end
function request()
  turn = turn + 1
  local at = turn % #paths + 1
  if bodies[at] == "" then return wrk.format("GET", paths[at]) end
  return wrk.format("POST", paths[at], json, (bodies[at]:gsub("#N", stamp .. turn)))
end
function done(summary, latency)
  local e = summary.errors
  print(string.format('{"per second": %d, "p50 ms": %.1f, "p90 ms": %.1f, "p99 ms": %.1f, "failed": %d}',
    summary.requests / summary.duration * 1e6, latency:percentile(50) / 1e3, latency:percentile(90) / 1e3,
    latency:percentile(99) / 1e3, e.connect + e.read + e.write + e.status + e.timeout))
end
"""

bare = FastAPI()


@bare.get("/health")
async def nothing() -> dict[str, str]:
    return {"status": "ok"}


def wrk(address: str, requests: Sequence[str], seconds: int, connections: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "load.lua")).write_text(SCRIPT)
        (lines := Path(folder, "requests")).write_text("\n".join(requests))
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", script, address]
        output = subprocess.check_output([*command, "--", lines, f"{time.time_ns()}-"], text=True)
    return json.loads(output.splitlines()[-1])


def sample_histories(model: Recommender) -> list[list[str]]:
    """Runs of ten events of the training log. Where histories are shorter, a run spans several."""
    events, chance = model.log.histories.items, random.Random(0)
    starts = [chance.randrange(max(1, len(events) - HISTORY)) for _ in range(VARIETY)]
    return [[model.log.items[item] for item in events[start : start + HISTORY]] for start in starts]


def stored_users(model: Recommender, address: str, histories: list[list[str]]) -> list[str]:
    """The log's users. For a log of anonymous sessions, new users with the sample histories, each read once."""
    from serving_trials import connect

    if len(model.log.users):
        return random.Random(0).sample(model.log.users.ids, min(VARIETY, len(model.log.users)))
    users = [f"user-{number}" for number in range(len(histories))]
    events = [{"user": user, "item": item} for user, items in zip(users, histories, strict=True) for item in items]
    with connect(address) as client:
        for start in range(0, len(events), 1000):
            client.post("/v1/events", json={"events": events[start : start + 1000]}).raise_for_status()
        for user in users:
            client.get(f"/v1/users/{user}/recommendations").raise_for_status()
    return users


def speeds(model: Recommender, folder: Path, db: str, options: argparse.Namespace) -> None:
    from serving_trials import listening, serve_command

    def measure(name: str, address: str, requests: Sequence[str]) -> None:
        wrk(address, requests, 1, options.connections)  # to warm up
        print(f"{name:<28}{wrk(address, requests, options.seconds, options.connections)}", flush=True)

    histories = sample_histories(model)
    plain = ["uvicorn", "serving:bare", "--app-dir", Path(__file__).parent, "--no-access-log"]
    with listening([*plain, "--workers", options.workers]) as address:
        measure("Bare FastAPI route", address, ["/health"])
    began = time.monotonic()
    with listening(serve_command(folder, db, options.workers)) as address:
        print(f"{'Start, with the import':<28}{time.monotonic() - began:.1f} s", flush=True)
        users = stored_users(model, address, histories)
        reads = [f"/v1/users/{quote(user, safe='')}/recommendations" for user in users]
        asks = [f"/v1/recommendations\t{json.dumps({'history': history})}" for history in histories]
        events = [{"user": user, "item": items[0], "id": "#N"} for user, items in zip(users, histories, strict=False)]
        posts = [f"/v1/events\t{json.dumps({'events': [event]})}" for event in events]
        measure("Stored user's list", address, reads)
        measure("List for a posted history", address, asks)
        measure("Durable single-event post", address, posts)
        # A user's read comes well after their post, so that each one finds a query to derive.
        late_reads = reads[-100:] + reads[:-100]
        measure(
            "Posts and reads in turn", address, [line for pair in zip(posts, late_reads, strict=True) for line in pair]
        )
    calls = {"a history of 10": [{"history": history} for history in histories[:1000]]}
    if len(model.log.users):
        calls["a user"] = [{"user": user} for user in users[:1000]]
    for name, arguments in calls.items():
        median = statistics.median(milliseconds(model, some) for some in arguments)
        print(f"{'recommend, ' + name:<28}{median:.2f} ms (median)")


def milliseconds(model: Recommender, arguments: dict[str, Any]) -> float:
    began = time.perf_counter()
    model.recommend(**arguments)
    return 1000 * (time.perf_counter() - began)


def trials(model: Recommender, folder: Path, db: str, options: argparse.Namespace) -> None:
    from serving_trials import kill_rounds, listening, serve_command, swap_rounds

    print(f"{options.rounds} kills: {kill_rounds(folder, db, options.workers, options.rounds)}", flush=True)
    with listening(serve_command(folder, db, options.workers)) as address:
        print(f"{options.rounds} swaps: {swap_rounds(address, folder, [model], options.rounds)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--db")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--connections", type=int, default=32)
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=0)
    options = parser.parse_args()

    import nextpick  # here, so that the bare route's workers do without PyTorch

    with tempfile.TemporaryDirectory() as scratch:
        model = nextpick.load(folder := shutil.copytree(options.model, Path(scratch, "model")))
        print(f"{model!r}; {options.workers} workers, {options.connections} connections", flush=True)
        (trials if options.rounds else speeds)(model, folder, options.db or f"{scratch}/store.db", options)


if __name__ == "__main__":
    main()
