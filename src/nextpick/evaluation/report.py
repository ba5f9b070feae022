"""The report: one HTML page with no script, which fetches nothing."""

from __future__ import annotations

import os
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from nextpick.errors import InputError
from nextpick.evaluation import plots, wording
from nextpick.evaluation.results import CHOOSING_METRIC, Findings
from nextpick.settings import text_of


def check_destination(path: Path) -> None:
    """Before the study, rather than after it. The ending keeps a slip from overwriting a log."""
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"The report is an HTML file, and {path} is not one. Name it like report.html.")
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not os.access(nearest, os.W_OK) or (nearest != path and not nearest.is_dir()):
        raise InputError(f"Cannot write the report to {path}: you cannot write in {nearest}. Choose another place.")


def write_report(evaluation: Findings, path: str | os.PathLike[str]) -> None:
    check_destination(path := Path(path))
    page = render(evaluation)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise InputError(f"Cannot write the report to {path}: {error.strerror}. Choose another place.") from error


def render(evaluation: Findings) -> str:
    environment = Environment(
        loader=PackageLoader("nextpick.evaluation", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"metric": wording.metric_name, "thousands": "{:,.0f}".format, "setting": text_of}
    names = list(evaluation.results[0].metrics)
    return environment.get_template("report.html").render(
        evaluation=evaluation,
        results=evaluation.chosen,
        metrics=[name for name in names if not name.startswith("coverage")],
        coverages=[name for name in names if name.startswith("coverage")],
        choosing=CHOOSING_METRIC,
        charts=plots.charts(evaluation),
        colours=plots.colours(evaluation),
        figure=wording.figure,
    )
