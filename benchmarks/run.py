"""nextpick beside its peers, on one machine in one run. Each peer's environment is made when it is missing.

    python benchmarks/run.py narm DATA      # RecBole's NARM: DATA/diginetica/{train,test}.csv.gz, columns session,item
    python benchmarks/run.py sasrec DATA    # RecTools' SASRec: DATA/ml-1m/ratings.dat.gz

Results are printed, and kept in benchmarks/results/.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
from peers import run_peer

HERE = Path(__file__).resolve().parent
RECTOOLS_SECONDS = 1800


def narm(options: argparse.Namespace, folder: Path) -> dict:
    """Our whole commands, from file to file, in epochs of RecBole's training alone."""
    train, model = folder / "train.csv", folder / "model"
    pl.read_csv(options.data / "diginetica/train.csv.gz").write_csv(train)
    test = TestSessions(options.data / "diginetica/test.csv.gz", folder)

    peer = peer_result(options, "recbole", train, options.peer_seconds or math.inf, folder=folder)
    settings = [f"--set={pair}" for pair in ("width=50", "hidden=100", *options.set)]
    card, training = command("train", train, "--out", model, "--model", "narm", "--device", "cpu", *settings)
    quality, asking = test.quality(model), test.cost
    return {
        "recbole": peer,
        "train": {**training, "targets_per_second": round(card["targets_per_second"]), "settings": card["settings"]},
        "recommend": {**asking, "queries": len(test.targets)},
        **quality,
        "train_in_recbole_epochs": round(training["seconds"] / peer["epoch_seconds"], 3),
        "recommend_in_recbole_epochs": round(asking["seconds"] / peer["epoch_seconds"], 4),
        "times_recboles_targets_per_second": round(card["targets_per_second"] / peer["targets_per_second"], 1),
    }


def sasrec(options: argparse.Namespace, folder: Path) -> dict:
    """Quality against seconds. Both read the same file of users and items, so neither sees times."""
    from nextpick.api import train
    from nextpick.settings import parse_settings

    log, test = folder / "train.csv", folder / "test.csv"
    older, targets = leave_last_out(options.data / "ml-1m/ratings.dat.gz")
    older.write_csv(log)
    targets.write_csv(test)

    peer = peer_result(options, "rectools", log, test, options.peer_seconds or RECTOOLS_SECONDS, folder=folder)
    curve = []
    for epochs in options.epochs:  # separate runs, since the learning rate's schedule follows the budget
        start = time.perf_counter()
        model = train(log, "sasrec", settings={**parse_settings(options.set), "epochs": epochs}, device="cpu")
        seconds = time.perf_counter() - start
        ranks = target_ranks(model.recommend_batch(k=10, seen="drop"), targets)
        ndcg = (1 / (ranks + 1).log(2)).sum() / len(targets)
        curve.append({"epochs": epochs, "seconds": round(seconds, 1), "ndcg@10": round(ndcg, 4)})
        print(curve[-1], file=sys.stderr)

    best = max(peer["curve"], key=lambda point: point["ndcg@10"])
    level = next((point for point in curve if point["ndcg@10"] >= best["ndcg@10"]), None)
    plot_race({"nextpick sasrec": curve, "RecTools 0.19 SASRec": peer["curve"]}, best["ndcg@10"], options.plot)
    return {
        "rectools": peer,
        "nextpick": {"curve": curve, "settings": model.card.settings},
        "rectools_best": best,
        "first_to_match_it": level,
        "times_sooner": level and round(best["seconds"] / level["seconds"], 1),
    }


class TestSessions:
    """Asks a saved model about every prefix of some sessions, through the command line."""

    def __init__(self, path: Path, folder: Path) -> None:
        self.queries, self.lists = folder / "queries.csv", folder / "lists.csv"
        prefixes, self.targets = every_prefix(pl.read_csv(path, infer_schema=False))
        prefixes.write_csv(self.queries)

    def quality(self, model: Path) -> dict:
        """Leaves the time and memory of asking in `cost`."""
        _, self.cost = command(
            "recommend", model, "--histories", self.queries, "-k20", "--seen=keep", "--out", self.lists
        )
        ranks, count = target_ranks(pl.read_csv(self.lists, infer_schema=False), self.targets), len(self.targets)
        return {"recall@20": round(len(ranks) / count, 4), "mrr@20": round((1 / ranks).sum() / count, 4)}


def every_prefix(events: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each prefix of each session as a session of its own, and the item that came next."""
    events = events.with_columns(place=pl.int_range(pl.len()).over("session"))
    cuts = events.filter(pl.col("place") > 0).rename({"place": "cut"})
    cuts = cuts.with_columns(query=pl.format("{}-{}", "session", "cut"))
    prefixes = cuts.drop("item").join(events, on="session").filter(pl.col("place") < pl.col("cut"))
    return prefixes.sort("query", "place").select(session="query", item="item"), cuts.select(
        session="query", item="item"
    )


def leave_last_out(ratings: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    # With ":" as the separator, every other field of user::item::rating::time is empty.
    fields = pl.read_csv(ratings, separator=":", has_header=False, infer_schema=False)
    events = fields.select(user=pl.nth(0), item=pl.nth(2), time=pl.nth(6).cast(pl.Int64))
    events = events.sort(pl.col("user").cast(pl.Int64), "time", maintain_order=True).drop("time")
    last = pl.col("user").is_last_distinct()
    return events.filter(~last), events.filter(last)


def target_ranks(lists: pl.DataFrame, targets: pl.DataFrame) -> pl.Series:
    """The ranks of the targets that were listed."""
    return lists.join(targets, on=targets.columns)["rank"].cast(pl.Float64)


def command(*arguments: object, launcher: tuple[str, ...] = ()) -> tuple[dict, dict]:
    """Run nextpick. Returns its JSON, and its wall time and peak memory."""
    start = time.perf_counter()
    line = [sys.executable, *launcher, "-m", "nextpick", *map(str, arguments), "--json"]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"nextpick {arguments[0]} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return json.loads(output), {"seconds": round(time.perf_counter() - start, 1), "peak_gb": round(peak / 1e9, 2)}


def peer_result(options: argparse.Namespace, peer: str, *arguments: object, folder: Path) -> dict:
    kept = options.results / f"{peer}.json"
    if not options.reuse_peer:
        keep(run_peer(peer, options.comparison, *arguments, folder=folder), kept)
    elif not kept.exists():
        sys.exit(f"There is no {kept} to reuse. Run once without --reuse-peer.")
    return {**json.loads(kept.read_text()), "reused": options.reuse_peer}


def keep(result: dict, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(result, indent=2) + "\n")


def plot_race(curves: dict[str, list[dict]], level: float, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    for (name, curve), colour in zip(curves.items(), ("#0b6e99", "#c2571a"), strict=True):
        seconds, quality = ([point[key] for point in curve] for key in ("seconds", "ndcg@10"))
        axes.plot(seconds, quality, marker="o", markersize=4, color=colour, label=name)
    axes.axhline(level, color="grey", linestyle=":", linewidth=1, label="RecTools' best")
    axes.set(xscale="log", xlabel="Seconds of training (log scale)", ylabel="NDCG@10", ylim=(0, None))
    axes.set_title("MovieLens 1M, each user's last rating held out", loc="left")
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.xaxis.set_minor_formatter("")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower left")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=150)


def main() -> None:
    comparisons = {"narm": narm, "sasrec": sasrec}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("comparison", choices=comparisons)
    add("data", type=Path, help="the folder that holds diginetica/ and ml-1m/")
    add("--peer-seconds", type=float, help="the peer's training time (default: RecBole an epoch, RecTools 30 minutes)")
    add("--reuse-peer", action="store_true", help="take the peer's figures from its last run on this machine")
    add("--epochs", type=float, nargs="+", default=[0.25, 0.5, 1, 2, 4], help="our budgets, for sasrec")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of our model")
    add("--results", type=Path, default=HERE / "results", metavar="DIR")
    add("--plot", type=Path, default=HERE.parent / "docs/images/race.png", metavar="FILE")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        result = comparisons[options.comparison](options, Path(folder))
    keep(result, options.results / f"{options.comparison}.json")
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
