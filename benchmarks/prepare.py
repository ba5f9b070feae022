"""Time `nextpick prepare` on a generated log, beside pandas doing the same job.

    python benchmarks/prepare.py                 # 9.1 million events: order, cut sessions, thin, write CSV
    python benchmarks/prepare.py --events 50000000 --items 1000000 --no-pandas

Each contender runs in a process of its own, from the CSV file to the CSV file.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

GAP, ABOVE, KEEP, PLUS_ONE_IN = 86_400, 1000, 500, 50
RECIPE = f"""
session_gap = "{GAP}s"

[[source]]
name = "log"
events = "log.csv"
thin = {{ above = {ABOVE}, keep = {KEEP}, plus_one_in = {PLUS_ONE_IN} }}
"""


def pandas_job(folder: Path, loop: bool) -> None:
    """As notebooks do it, a group at a time; or as well as pandas allows, with whole columns."""
    import pandas as pd

    events = pd.read_csv(folder / "log.csv").sort_values(["user", "time"], kind="stable")
    if loop:
        dropped = [
            group.sample(len(group) - KEEP - len(group) // PLUS_ONE_IN, random_state=0)
            for _, group in events.groupby("item")
            if len(group) > ABOVE
        ]
        events["thinned"] = events.index.isin(pd.concat([events.head(0), *dropped]).index)
        events["session"] = pd.concat((group["time"].diff() > GAP).cumsum() for _, group in events.groupby("user"))
    else:
        counts = events.groupby("item")["item"].transform("size")
        tickets = events.sample(frac=1, random_state=0).groupby("item").cumcount().reindex(events.index)
        events["thinned"] = (counts > ABOVE) & (tickets >= KEEP + counts // PLUS_ONE_IN)
        events["session"] = (events.groupby("user")["time"].diff() > GAP).groupby(events["user"]).cumsum()
    events["time"] = pd.to_datetime(events["time"], unit="s", utc=True)
    events.to_csv(folder / "pandas.csv", index=False)
    sessions = int((events.groupby("user")["session"].max() + 1).sum())
    print(json.dumps({"events": len(events), "sessions": sessions, "thinned": int(events["thinned"].sum())}))


def reading_job(folder: Path) -> None:
    """What `train` does first, and then thinning alone."""
    from nextpick.data.options import Thinning
    from nextpick.data.reading import read_events
    from nextpick.data.thinning import thinned_events

    log = read_events(folder / "log.csv", session_gap=f"{GAP}s")
    start = time.perf_counter()
    thinned = thinned_events(log.histories.items, Thinning(above=ABOVE, keep=KEEP, plus_one_in=PLUS_ONE_IN))
    print(
        json.dumps(
            {**log.summary(), "thinned": int(thinned.sum()), "thinning_s": round(time.perf_counter() - start, 2)}
        )
    )


def prepare_job(folder: Path) -> None:
    from nextpick.data.preparing import prepare

    print(json.dumps(prepare(folder / "mix.toml", folder / "out")))


JOBS = {
    "nextpick prepare": prepare_job,
    "read and thin": reading_job,
    "pandas, whole columns": lambda folder: pandas_job(folder, loop=False),
    "pandas, group loop": lambda folder: pandas_job(folder, loop=True),
}


def generate(folder: Path, events: int, items: int) -> None:
    """In a process of its own, because a child's peak memory starts at its parent's."""
    generator = Path(__file__).with_name("generate.py")
    subprocess.run(
        [sys.executable, generator, folder / "log.csv", f"--events={events}", f"--items={items}"], check=True
    )


def measured(name: str, folder: Path) -> dict:
    """The counts show that every contender did the same work."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, __file__, "--job", name, folder], stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed")
    figures = {
        "seconds": round(time.perf_counter() - start, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_gb": round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9, 2),
    }
    counts = {key: value for key, value in json.loads(output).items() if isinstance(value, int | float)}
    return {"job": name, **figures, **counts}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--events", type=int, default=9_100_000)
    parser.add_argument("--items", type=int, default=30_000)
    parser.add_argument("--no-pandas", action="store_true")
    parser.add_argument("--job", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.job:
        return JOBS[arguments.job[0]](Path(arguments.job[1]))
    with tempfile.TemporaryDirectory() as folder:
        generate(Path(folder), arguments.events, arguments.items)
        Path(folder, "mix.toml").write_text(RECIPE)
        for name in JOBS:
            if not (arguments.no_pandas and name.startswith("pandas")):
                print(json.dumps(measured(name, Path(folder))), flush=True)


if __name__ == "__main__":
    main()
