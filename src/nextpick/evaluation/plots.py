"""The report's charts, as SVG. They are drawn without pyplot, so that a caller's own figures are left alone."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from itertools import cycle

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nextpick.evaluation.results import CHOOSING_METRIC, Findings, Result, Scores
from nextpick.evaluation.wording import BREAKDOWNS, metric_name
from nextpick.settings import text_of

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#7a5195", "#8c8c2a", "#333333", "#999999")
STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#99a1ab",
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": "#e6e9ed",
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",  # the browser has fonts for every script
    "svg.hashsalt": "nextpick",
    "text.parse_math": False,  # a dollar sign in a name is only that
}
Chart = tuple[str, str]  # what it shows, and a data URI


def colours(evaluation: Findings) -> dict[str, str]:
    """One colour for each model, throughout the page."""
    return dict(zip((result.family for result in evaluation.chosen), cycle(COLOURS)))


def charts(evaluation: Findings) -> dict[str, list[Chart]]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        return {
            "curves": list(_curves(evaluation)),
            "sweeps": [chart for result in evaluation.chosen for chart in _sweeps(evaluation, result)],
            **{kind: [_breakdown(evaluation, kind)] for kind in evaluation.groups},
        }


def _curves(evaluation: Findings) -> Iterator[Chart]:
    learners = [result for result in evaluation.chosen if any(result.curves)]
    for x in ("seconds", "epoch") if learners else ():
        axes = _axes(x.capitalize(), "Validation NDCG, whole ranking")
        for result in learners:
            for curve in result.curves:
                points = [point[x] for point in curve], [point["ndcg"] for point in curve]
                axes.plot(*points, ".-", color=colours(evaluation)[result.family])
        axes.set_xlim(left=0)
        yield f"Validation quality by {x}", _uri(axes)


def _sweeps(evaluation: Findings, winner: Result) -> Iterator[Chart]:
    """For each swept setting, the line through the winner: the other settings stay at their chosen values."""
    for key in winner.swept:
        line = [
            result
            for result in evaluation.results
            if result.family == winner.family and result.swept | {key: None} == winner.swept | {key: None}
        ]
        axes, places = _axes(key, metric_name(CHOOSING_METRIC)), np.arange(len(line))
        metric = evaluation.metric
        if metric != CHOOSING_METRIC:
            axes.set_ylabel("NDCG")
        validation = [result.validation.get(CHOOSING_METRIC, np.nan) for result in line]
        axes.plot(places, validation, "s--", color="#6b7480", ms=4, label=f"validation {metric_name(CHOOSING_METRIC)}")
        colour, values = colours(evaluation)[winner.family], [result.metrics[metric] for result in line]
        axes.plot(places, values, "o-", color=colour, ms=4, label=f"test {metric_name(metric)}")
        _whiskers(axes, places, line, metric, colour)
        axes.set_xticks(places, [text_of(r.swept[key]) + ("\nchosen" if r.chosen else "") for r in line])
        axes.margins(x=0.15)
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
        yield f"{winner.family}, by {key}", _uri(axes)


def _breakdown(evaluation: Findings, kind: str) -> Chart:
    sizes, results, metric = evaluation.groups[kind], evaluation.chosen, evaluation.metric
    axes, width = _axes("", metric_name(metric), wide=kind == "source"), 0.8 / len(results)
    for number, result in enumerate(results):
        places = np.arange(len(sizes)) - 0.4 + (number + 0.5) * width
        scores = [result.breakdowns[kind][group] for group in sizes]
        axes.bar(places, [one.metrics[metric] for one in scores], width, color=colours(evaluation)[result.family])
        _whiskers(axes, places, scores, metric, "#22272e")
    axes.set_xticks(range(len(sizes)), [f"{group}\n({size.targets:,})" for group, size in sizes.items()])
    axes.set_ylim(bottom=0)
    return f"By {BREAKDOWNS[kind]}", _uri(axes)


def _whiskers(axes: Axes, places: np.ndarray, scores: Sequence[Scores], metric: str, colour: str) -> None:
    bounds = np.array([one.intervals.get(metric, (np.nan, np.nan)) for one in scores])
    axes.vlines(places, bounds[:, 0], bounds[:, 1], color=colour, linewidth=1)


def _axes(x: str, y: str, wide: bool = False) -> Axes:
    axes = Figure(figsize=(10.4 if wide else 5, 2.7), layout="constrained").subplots()
    axes.set(xlabel=x, ylabel=y)
    axes.yaxis.set_major_locator(MaxNLocator(5))
    return axes


def _uri(axes: Axes) -> str:
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
