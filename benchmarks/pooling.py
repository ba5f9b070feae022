"""What pooling and thinning do for each source: ML-1M, MovieTweetings and ml-latest-small.

    python benchmarks/pooling.py DATA [--model NAME] [--set KEY=VALUE]... [--seeds N] [--device auto|cpu|cuda]

DATA holds ml-1m/{ratings.dat.gz,movies.dat}, movietweetings/{ratings,movies}.dat and
ml-latest-small/{ratings,movies,links}.csv. Each source is trained on alone, pooled, and pooled with thinning. Its
newest 10% of events are the test in all three, so the differences are paired. Prints a Markdown table.
"""

from __future__ import annotations

import argparse
import json
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from nextpick import InputError, models, read_events
from nextpick.cli.output import note
from nextpick.cli.training import progress_display
from nextpick.data.log import Log
from nextpick.evaluation.entries import entries_of
from nextpick.evaluation.groups import Group, source_masks
from nextpick.evaluation.intervals import Estimate
from nextpick.evaluation.protocols import Protocol
from nextpick.evaluation.study import Runner
from nextpick.evaluation.wording import figure, metric_name
from nextpick.settings import parse_settings

RECIPE = """
session_gap = "1d"
min_item_events = 5

[[source]]
name = "ML-1M"
events = "DATA/ml-1m/ratings.dat.gz"
items = "DATA/ml-1m/movies.dat"
encoding = "latin-1"
thin = { above = 1000, keep = 500, plus_one_in = 50 }

[[source]]
name = "MovieTweetings"
events = "DATA/movietweetings/ratings.dat"
items = "DATA/movietweetings/movies.dat"
id_kind = "imdb"

[[source]]
name = "ml-latest-small"
events = "DATA/ml-latest-small/ratings.csv"
items = ["DATA/ml-latest-small/movies.csv", "DATA/ml-latest-small/links.csv"]
"""
K = 20
RECALL, MRR = f"recall@{K}", f"mrr@{K}"


def read_mix(data: Path) -> Log:
    with tempfile.TemporaryDirectory() as folder:
        recipe = Path(folder) / "mix.toml"
        quoted = json.dumps(data.resolve().as_posix(), ensure_ascii=False)
        recipe.write_text(RECIPE.replace('"DATA', quoted[:-1]), encoding="utf-8")
        return read_events(recipe)


def study(mix: Log, options: argparse.Namespace) -> Iterator[list[str]]:
    (entry,) = entries_of([options.model], parse_settings(options.set), {})

    def run(protocol: Protocol, heading: str) -> np.ndarray:
        """Ranks as [seeds, targets]."""
        with progress_display() as progress:
            runner = Runner(protocol, "drop", device=options.device, progress=progress, note=note)
            return np.stack([runner.run(entry, seed, f"{heading}: ").ranks for seed in range(options.seeds)])

    whole = replace(mix, histories=replace(mix.histories, thinned=None), thinning={})
    pooled = Protocol.of(whole, "time")
    masks = dict(source_masks(pooled))
    alone, known_alone = np.empty((options.seeds, len(pooled.targets))), np.empty(len(pooled.targets), dtype=bool)
    for at, name in enumerate(mix.sources):
        own = Protocol.of(whole.subset((whole.histories.sources == at).repeat(whole.histories.lengths)), "time")
        asked = whole.item_indices(own.tested.items)[own.asked.targets.items]
        assert np.array_equal(asked, pooled.asked.targets.items[masks[name]]), "the test events must be the same"
        alone[:, masks[name]], known_alone[masks[name]] = run(own, f"{name} alone"), own.targets >= 0
    trainings = {
        "alone": (alone, known_alone),
        "pooled": (run(pooled, "Pooled"), pooled.targets >= 0),
        "pooled, thinned": (run(Protocol.of(mix, "time"), "Pooled and thinned"), pooled.targets >= 0),
    }

    for name, mask in masks.items():
        if not mask.any():
            continue
        group, before = Group(pooled, mask), None
        for training, (ranks, known) in trainings.items():
            estimate = group.estimate(list(ranks), [K])
            heading = "" if before else f"{name} ({group.size.questions:,} events, {group.size.owners:,} users)"
            changes = cells(estimate - before, signed=True) if before else ["", ""]
            yield [heading, training, f"{1 - known[mask].mean():.1%}", *cells(estimate), *changes]
            before = estimate


def cells(estimate: Estimate, signed: bool = False) -> list[str]:
    return ["{} ({})".format(*figure(estimate.scores(), metric, signed)) for metric in (RECALL, MRR)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default=models.DEFAULT)
    parser.add_argument("--set", action="append", metavar="KEY=VALUE")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    try:
        rows = list(study(read_mix(options.data), options))
    except InputError as error:
        parser.error(str(error))
    names = [metric_name(RECALL), metric_name(MRR)]
    header = ["Tested on", "Trained", "Unseen targets", *names, *(f"{name} less the row above" for name in names)]
    for row in (header, ["---"] * 2 + ["--:"] * 5, *rows):
        print("| " + " | ".join(row) + " |")


if __name__ == "__main__":
    main()
