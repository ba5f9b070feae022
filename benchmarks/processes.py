"""Two processes under torchrun against one, on DATA/diginetica/{train,test}.csv.gz, with the same seed and settings.

python benchmarks/processes.py DATA --set epochs=2
"""

from __future__ import annotations

import argparse
import json
import tempfile
from pathlib import Path

from run import TestSessions, command

TORCHRUN = ("-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", "--master-port=29511")


def measure(options: argparse.Namespace, folder: Path) -> dict:
    test, results = TestSessions(options.data / "diginetica/test.csv.gz", folder), {}
    line = "train", options.data / "diginetica/train.csv.gz", "--device=cpu", *(f"--set={pair}" for pair in options.set)
    for name, launcher in ("one", ()), ("two", TORCHRUN):
        card, cost = command(*line, "--out", folder / name, launcher=launcher)
        speed = {"seconds": cost["seconds"], "targets_per_second": round(card["targets_per_second"])}
        results[name] = speed | test.quality(folder / name)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds diginetica/")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of the model")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(options, Path(folder)), indent=2))


if __name__ == "__main__":
    main()
