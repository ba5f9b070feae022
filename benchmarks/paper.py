"""The DdosRec paper's table and studies, by the code of `nextpick evaluate --split ratio`.

    python benchmarks/paper.py DATA --workers 8    # DATA holds the files that FILES names

It prints the tables as Markdown, and draws the L and T study. Finished runs are kept, so it can be stopped and resumed.
"""

from __future__ import annotations

import argparse
import multiprocessing
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path

import nextpick
from nextpick.evaluation.entries import entries_of
from nextpick.evaluation.groups import Group
from nextpick.evaluation.intervals import Estimate
from nextpick.evaluation.protocols import Protocol
from nextpick.evaluation.study import Runner

FILES = {
    "ml-1m": "ml-1m/ratings.dat.gz",
    "gowalla-recent": "gowalla-recent/events.csv.gz",
    "ml-100k": "ml-100k/u.data",
}
METHODS = ["popular", "bpr", "fmc", "fpmc", "gru4rec", "caser", "cosrec", "ddosrec:convolution=plain", "ddosrec"]
PRESETS = {
    "ml-1m": "ddosrec:preset=paper-ml-1m",
    "gowalla-recent": "ddosrec:preset=paper-gowalla",
}
STUDIED = {  # on a short budget, the paper's loss and optimiser learn little but popularity
    "ml-1m": f"{PRESETS['ml-1m']},loss=softmax,negatives=768,muon=true,learning_rate=0.01,batch_size=1024,epochs=0.6",
    "gowalla-recent": "ddosrec:window=1,horizon=1,width=50,"
    "weight_decay=0.2,learning_rate=0.02,batch_size=1024,epochs=4",
}
UNCHANGED = {  # changes that those settings already have
    "ml-1m": {"width=20", "depth=3", "window=6,horizon=3"},
    "gowalla-recent": {"width=50", "depth=3", "window=1,horizon=1"},
}
WINDOWS, HORIZONS = (1, 3, 6, 9), (1, 2, 3)
CHANGES = [
    *(f"width={width}" for width in (10, 20, 30, 50, 100)),
    "convolution=plain",
    "activation=relu",
    *(f"depth={depth}" for depth in (1, 2, 3, 4)),
    *(f"depth={depth},modules=separate" for depth in (2, 3, 4)),
    *(f"window={window},horizon={horizon}" for window in WINDOWS for horizon in HORIZONS),
]
KS, SEEDS = (1, 5, 10), (0, 1, 2)  # only the unchanged row of the studies takes every seed
METRICS = {f"{name[0].upper()}@{k}": f"{name}@{k}" for name in ("precision", "recall") for k in KS}

Job = tuple[str, str, int]  # data set, model, seed
Results = dict[Job, Estimate]


def studied(data: str, change: str) -> Job:
    return data, STUDIED[data] + ("" if change in UNCHANGED[data] else f",{change}"), 0


def jobs() -> list[Job]:
    """The longest come first, so that workers end together."""
    listed = [(data, preset, 0) for data, preset in PRESETS.items()]
    listed += [(data, method, 0) for data in FILES for method in reversed(METHODS)]
    listed += [(data, model, seed) for data, model in STUDIED.items() for seed in SEEDS]
    return list(dict.fromkeys(listed + [studied(data, change) for data in STUDIED for change in CHANGES]))


@cache
def protocol_of(path: Path) -> Protocol:
    return Protocol.of(nextpick.read_events(path), "ratio")


def measure(folder: Path, job: Job) -> Estimate:
    """Every estimate of a data set draws the same users, so any two subtract to a paired difference."""
    data, model, seed = job
    protocol = protocol_of(folder / FILES[data])
    outcome = Runner(protocol).run(entries_of([model], {}, {})[0], seed)
    return Group(protocol).estimate([outcome.ranks], KS)


def with_interval(estimate: Estimate, metric: str, sign: str = "") -> str:
    scores = estimate.scores()
    low, high = scores.intervals[metric]
    return f"{scores.metrics[metric]:{sign}.4f} [{low:{sign}.4f}, {high:{sign}.4f}]"


def markdown(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join("| " + " | ".join(cells) + " |" for cells in (header, ["---"] * len(header), *rows))


def against(estimate: Estimate, reference: Estimate, metric: str = "map") -> str:
    return "" if estimate is reference else with_interval(estimate - reference, metric, "+")


def methods_table(results: Results, data: str) -> str:
    def row(name: str) -> list[str]:
        estimate = results[data, name, 0]
        others = (f"{estimate.scores().metrics[metric]:.4f}" for metric in METRICS.values())
        return [f"`{name}`", with_interval(estimate, "map"), against(estimate, results[data, "ddosrec", 0]), *others]

    names = [*METHODS, PRESETS[data]] if data in PRESETS else METHODS
    return markdown(["Model", "MAP", "MAP less `ddosrec`", *METRICS], map(row, names))


def studies_table(results: Results) -> str:
    def cells(job: Job) -> list[str]:
        unchanged = results[job[0], STUDIED[job[0]], 0]
        return [f"{results[job].scores().metrics['map']:.4f}", against(results[job], unchanged)]

    rows = {f"None, seed {seed}": [(data, model, seed) for data, model in STUDIED.items()] for seed in SEEDS}
    rows |= {f"`{change}`": [studied(data, change) for data in STUDIED] for change in CHANGES}
    header = ["Change", *(name for data in STUDIED for name in (f"MAP on {data}", "less the first row"))]
    return markdown(header, ([label, *(cell for job in own for cell in cells(job))] for label, own in rows.items()))


def draw(results: Results, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axes, data in zip(figure.subplots(1, len(STUDIED)), STUDIED, strict=True):
        for horizon, marker in zip(HORIZONS, "os^", strict=True):
            scores = [results[studied(data, f"window={window},horizon={horizon}")].scores() for window in WINDOWS]
            axes.plot(WINDOWS, [one.metrics["map"] for one in scores], marker=marker, label=f"T = {horizon}")
            axes.fill_between(WINDOWS, *zip(*(one.intervals["map"] for one in scores), strict=True), alpha=0.12)
        axes.set(title=data, xlabel="L (window)", ylabel="MAP", xticks=WINDOWS)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper", frameon=False)
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--workers", type=int, default=1, help="runs at once; on a CPU, set OMP_NUM_THREADS=1")
    parser.add_argument("--picture", type=Path, default=Path("ddosrec-window.png"))
    options = parser.parse_args()
    with multiprocessing.get_context("spawn").Pool(options.workers) as pool:
        results = dict(zip(jobs(), pool.imap(partial(measure, options.data), jobs()), strict=True))
    for data in FILES:
        print(f"## {data}\n\n{methods_table(results, data)}\n")
    print(f"## Studies\n\n{studies_table(results)}")
    draw(results, options.picture)


if __name__ == "__main__":
    main()
