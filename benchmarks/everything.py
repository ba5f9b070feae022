"""Time every command and every model, through the command line, Python and HTTP, on generated logs.

    python benchmarks/everything.py                      # prints Markdown tables
    python benchmarks/everything.py --logs small usual --parts commands

Training gets a fixed number of targets, since a full training would hide all else. Each command is a process of its
own, so its time includes starting and loading. For float32 on a processor that has bfloat16, set
ATEN_CPU_CAPABILITY=avx2 and ONEDNN_MAX_CPU_ISA=AVX2.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import polars as pl
import torch
from generate import generate
from peers import run_peer
from run import command
from serving_trials import connect, listening, serve_command

import nextpick
from nextpick.folder import current_version
from nextpick.models import MODELS
from nextpick.serving.store import Store

USUAL, USUAL_ITEMS = 200_000, 10_000
TARGETS = 50_000  # that `train` and `evaluate` learn from
MODEL_TARGETS = 16_000  # the same, in the table of models
LISTS = 1000  # in a batch
CALLS = 30  # whose median is taken

Column = dict[str, str]


def made(events: int = USUAL, items: int = USUAL_ITEMS) -> pl.DataFrame:
    return pl.concat(generate(events, items, seed=1))


def long_ids() -> pl.DataFrame:
    return made().with_columns(("https://shop.example/" + "ü" * 90 + pl.col("user", "item").cast(str)).name.keep())


def long_histories() -> pl.DataFrame:
    return made().with_columns(pl.col("user") % 10)


def heavy_repeats() -> pl.DataFrame:
    return made().with_columns(item=(pl.col("user") * 7 + pl.col("item") % 3) % USUAL_ITEMS)


def many_items() -> pl.DataFrame:
    """Every other event is of an item of its own."""
    row = pl.int_range(pl.len())
    return made(1_000_000, 500_000).with_columns(item=pl.when(row % 2 == 0).then(row // 2).otherwise("item"))


LOGS: dict[str, Callable[[], pl.DataFrame]] = {
    "small": lambda: made(2000, 200),
    "usual": made,
    "tenfold": lambda: made(10 * USUAL, 10 * USUAL_ITEMS),
    "long-ids": long_ids,
    "long-histories": long_histories,
    "repeats": heavy_repeats,
    "many-items": many_items,
}
SIZES = ("small", "usual", "tenfold")


@dataclass
class Case:
    """A log on disk, with its newest hundredth as the next day's."""

    folder: Path
    events: pl.DataFrame

    def __post_init__(self) -> None:
        self.folder.mkdir()
        self.events = self.events.with_columns(pl.col("user", "item").cast(str))
        older = self.events.head(len(self.events) * 99 // 100)
        self.log, self.day, self.asked, self.model = (self.folder / n for n in ("log.csv", "day.csv", "asked.csv", "m"))
        users = older["user"].unique(maintain_order=True).shuffle(seed=0).head(LISTS)
        self.users, self.history = users.to_list(), older["item"].head(10).to_list()
        older.write_csv(self.log)
        older.filter(pl.col("user").is_in(self.users)).write_csv(self.asked)
        self.events.slice(len(older)).write_csv(self.day)

    def epochs(self, targets: int) -> float:
        return min(10, targets / len(self.events))


def seconds(work: Callable[..., object], *arguments: object, **options: object) -> float:
    began = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - began


def median_ms(work: Callable[[str], object], users: list[str]) -> str:
    return f"{1000 * statistics.median(seconds(work, user) for user in (users * CALLS)[:CALLS]):.1f}"


def commands(case: Case) -> Column:
    budget, out = f"--set=epochs={case.epochs(TARGETS)}", case.folder
    lines = {
        "inspect": ["inspect", case.log],
        "prepare": ["prepare", case.log, "--out", out / "prepared"],
        "train": ["train", case.log, "--out", case.model, budget],
        "evaluate --split last": ["evaluate", case.asked, "--split=last", "--no-cache", budget],
        "recommend --explain": ["recommend", case.model, *case.history, "--explain"],
        "recommend --histories": ["recommend", case.model, "--histories", case.asked, "--out", out / "lists.csv"],
        "similar": ["similar", case.model, case.history[0]],
        "export": ["export", case.model, "--out", out / "vectors"],
        "update": ["update", case.model, case.day, "--out", out / "updated", "--force"],
    }
    return {f"`{name}`, s": f"{command(*line)[1]['seconds']:.1f}" for name, line in lines.items()}


def python(case: Case) -> Column:
    column = {"`read_events`, s": f"{seconds(nextpick.read_events, case.log):.2f}"}
    column["`load`, s"] = f"{seconds(nextpick.load, case.model):.2f}"
    model = nextpick.load(case.model)
    calls = {
        "recommend(user=)": lambda user: model.recommend(user=user),
        "recommend(user=, explain=True)": lambda user: model.recommend(user=user, explain=True),
        "recommend(history)": lambda _: model.recommend(case.history),
        "similar": lambda _: model.similar(case.history[0]),
    }
    column |= {f"`{name}`, ms": median_ms(call, case.users) for name, call in calls.items()}
    column["`recommend_batch`, lists/s"] = lists_per_second(model, case)
    column["`save`, s"] = f"{seconds(model.save, case.folder / 'saved'):.2f}"
    return column


def lists_per_second(model: nextpick.Recommender, case: Case) -> str:
    asked = nextpick.read_events(case.asked)
    return f"{len(case.users) / seconds(model.recommend_batch, asked):,.0f}"


def http(case: Case) -> Column:
    began = time.perf_counter()
    db = str(case.folder / "store.db")
    with listening(serve_command(case.model, db, 1)) as address, connect(address) as client:
        column = {"`serve`, first start, s": f"{time.perf_counter() - began:.1f}"}
        with Store(db) as store:
            while store.stale_users(current_version(case.model), "", 1):
                time.sleep(0.5)
        column["The same, until every profile is stored, s"] = f"{time.perf_counter() - began:.1f}"

        def listed(user: str) -> None:
            client.get(f"/v1/users/{quote(user, safe='')}/recommendations").raise_for_status()

        def posted(user: str) -> None:
            client.post("/v1/events", json={"events": [{"user": user, "item": case.history[0]}]}).raise_for_status()

        calls = {
            "a stored user's list": listed,
            "a posted history's list": lambda _: client.post("/v1/recommendations", json={"history": case.history}),
            "an event": posted,
            "an event, then that user's list": lambda user: (posted(user), listed(user)),
        }
        return column | {f"HTTP: {name}, ms": median_ms(call, case.users) for name, call in calls.items()}


def models(case: Case) -> Column:
    column, log = {}, nextpick.read_events(case.log)
    for name in MODELS:
        has_epochs = "epochs" in nextpick.describe_model(name)["settings"]
        model = nextpick.train(log, name, settings={"epochs": case.epochs(MODEL_TARGETS)} if has_epochs else {})
        speed = model.card.targets_per_second
        training = f"{speed:,.0f}" if speed else f"{model.card.seconds:.2f} s"
        one = median_ms(lambda user, model=model: model.recommend(user=user), case.users)
        column[f"`{name}`"] = f"{training} · {one} · {lists_per_second(model, case)}"
    return column


def limits(case: Case) -> Column:
    """What no command on this log can beat."""
    items = case.events["item"].n_unique()
    table, queries = torch.randn(128, items), torch.randn(64, 128)
    many = min(seconds(torch.mm, queries, table) for _ in range(5))
    return {
        "Limit: `import torch`, s": f"{seconds(subprocess.run, [sys.executable, '-c', 'import torch']):.1f}",
        "Limit: Polars reads the file, s": f"{seconds(pl.read_csv, case.log, infer_schema=False):.2f}",
        "Limit: one product with the item table, ms": median_ms(lambda _: queries[:1] @ table, case.users),
        "Limit: such products in a batch, lists/s": f"{len(queries) / many:,.0f}",
    }


def peer(case: Case) -> Column:
    """RecTools' SASRec, for an epoch on the users that the batches ask about. It needs three events of each."""
    events = pl.read_csv(case.asked).select("user", "item").filter(pl.len().over("user") > 2)
    last = pl.col("user").is_last_distinct()
    events.filter(~last).write_csv(train := case.folder / "peer-train.csv")
    events.filter(last).write_csv(test := case.folder / "peer-test.csv")
    result = run_peer("rectools", "sasrec", train, test, 0.001, folder=case.folder)
    targets = len(events) - 2 * events["user"].n_unique()
    speeds = targets / result["curve"][0]["seconds"], result["one_list_ms"], result["lists_per_second"]
    return {"RecTools' SASRec": "{:,.0f} · {:.1f} · {:,.0f}".format(*speeds)}


def print_table(columns: dict[str, Column]) -> None:
    def line(cells: Iterable[str]) -> None:
        print("| " + " | ".join(cells) + " |", flush=True)

    line(["", *columns])
    line(["---", *["--:"] * len(columns)])
    for row in dict.fromkeys(row for column in columns.values() for row in column):
        line([row, *(column.get(row, "") for column in columns.values())])
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--logs", nargs="+", choices=LOGS, default=list(LOGS))
    parser.add_argument(
        "--parts", nargs="+", choices=["commands", "models", "peer"], default=["commands", "models", "peer"]
    )
    options = parser.parse_args()
    paths: dict[str, Column] = {}
    of_models: dict[str, Column] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.logs:
            case = Case(Path(scratch, name), LOGS[name]())
            if "commands" in options.parts:
                paths[name] = commands(case) | python(case) | http(case) | limits(case)
            if "models" in options.parts and name in SIZES:
                of_models[name] = models(case) | (peer(case) if "peer" in options.parts and name != "tenfold" else {})
            print(name, paths.get(name), of_models.get(name), file=sys.stderr)
    for columns in filter(None, (paths, of_models)):
        print_table(columns)


if __name__ == "__main__":
    main()
