"""`nextpick train --time-limit` on a generated log: wall time, peak memory and targets per second.

    python benchmarks/scale.py --events 50000000 --items 1000000 --time-limit 10m

The log is written as CSV to the temporary folder, or to --log, where a later run finds it again. With --update,
the model then gets a day's events: the newest 1% of the log, moved a year on.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
from run import HERE, command

YEAR = 365 * 86_400


def measure(options: argparse.Namespace, folder: Path) -> dict:
    log, model = options.log or folder / "log.csv", folder / "model"
    if not log.exists():  # in a process of its own, because a child's peak memory starts at its parent's
        sizes = f"--events={options.events}", f"--items={options.items}"
        subprocess.run([sys.executable, HERE / "generate.py", log, *sizes], check=True)
    chosen = f"--model={options.model}", f"--device={options.device}", *(f"--set={pair}" for pair in options.set)
    card, cost = command("train", log, "--out", model, "--time-limit", options.time_limit, *chosen)
    speed = card["targets_per_second"]
    return {
        **{name: card[name] for name in ("model", "events", "items", "users")},
        "time_limit": options.time_limit,
        **cost,
        "targets_per_second": speed and round(speed),
        "seconds_per_epoch": speed and round((card["events"] - card["users"]) / speed, 1),  # at that speed
        "folder_gb": round(sum(path.stat().st_size for path in model.rglob("*")) / 1e9, 2),
        "recall@20": {name: round(figures["recall@20"], 4) for name, figures in card["quality"].items()},
        **({"update": updated(model, log, card["events"] // 100, options.update)} if options.update else {}),
    }


def updated(model: Path, log: Path, count: int, time_limit: str) -> dict:
    today = model.with_name("today.csv")
    pl.scan_csv(log).tail(count).with_columns(pl.col("time") + YEAR).sink_csv(today)
    done, cost = command("update", model, today, "--force", "--time-limit", time_limit)
    return {"new_events": done["new_events"], "time_limit": time_limit, **cost}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--events", type=int, default=5_000_000)
    add("--items", type=int, default=100_000)
    add("--log", type=Path, metavar="FILE", help="where the generated log is kept; one that exists is used as it is")
    add("--time-limit", default="60s")
    add("--update", metavar="LIMIT", help="time an update too, with this time limit")
    add("--model", default="blend")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of the model")
    add("--device", default="cpu")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(options, Path(folder)), indent=2))


if __name__ == "__main__":
    main()
