"""An update against a full retrain: DATA/diginetica/{train,test}.csv.gz, columns session,item, oldest session first.

    python benchmarks/updating.py DATA

One model is trained on the oldest 95% of the sessions and updated with the rest. Another is trained on all. Each is
asked about every prefix of the test sessions. Times are of whole commands, from file to folder.
"""

from __future__ import annotations

import argparse
import json
import tempfile
from pathlib import Path

import polars as pl
from run import TestSessions, command


def measure(options: argparse.Namespace, folder: Path) -> dict:
    events = pl.read_csv(options.data / "diginetica/train.csv.gz", infer_schema=False)
    test = TestSessions(options.data / "diginetica/test.csv.gz", folder)
    is_old = pl.col("session").rle_id() < options.old_share * pl.col("session").n_unique()
    logs = {"all": events, "older": events.filter(is_old), "newer": events.filter(~is_old)}
    for name, log in logs.items():
        log.write_csv(folder / f"{name}.csv")

    def made(model: str, *line: object) -> dict:
        _, cost = command(*line, "--out", folder / model, "--device", options.device, "--seed", options.seed)
        return cost | test.quality(folder / model)

    chosen = f"--model={options.model}", *(f"--set={pair}" for pair in options.set)
    stale = made("stale", "train", folder / "older.csv", *chosen)
    updated = made("updated", "update", folder / "stale", folder / "newer.csv")
    retrained = made("retrained", "train", folder / "all.csv", *chosen)
    shares = {name: round(updated[name] / retrained[name], 4) for name in ("recall@20", "seconds")}
    return {"stale": stale, "updated": updated, "retrained": retrained, "updated_over_retrained": shares}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("data", type=Path, help="the folder that holds diginetica/")
    add("--old-share", type=float, default=0.95, help="the share of the sessions that the first model is trained on")
    add("--model", default="blend")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of the model")
    add("--device", default="cpu")
    add("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(options, Path(folder)), indent=2))


if __name__ == "__main__":
    main()
