"""The command that compares models."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from nextpick.cli.options import ItemsOption, JsonOption, LogArgument, reading_options
from nextpick.cli.output import note, print_json, print_line, print_table
from nextpick.cli.training import DeviceOption, SeedOption, SetOption, find_own_models, progress_display
from nextpick.data.options import ReadOptions
from nextpick.settings import parse_model, parse_settings, parse_sweep

if TYPE_CHECKING:
    from nextpick.evaluation.comparing import Evaluation
    from nextpick.evaluation.results import Scores

MODEL_HELP = "NAME, NAME:KEY=VALUE,... or my_module:MyModel. Repeat it to compare. Without it: blend and popular."


@reading_options
def evaluate(
    log: LogArgument,
    *,
    model: Annotated[list[str] | None, typer.Option(metavar="NAME", help=MODEL_HELP)] = None,
    split: Annotated[
        str | None, typer.Option(metavar="time|last|ratio", help="Without it: time if there are times, else last.")
    ] = None,
    test: Annotated[str | None, typer.Option(metavar="LOG", help="Test on this log, instead of a split.")] = None,
    k: Annotated[
        list[int] | None, typer.Option("-k", metavar="N", help="A list length. Without it: 10 and 20.")
    ] = None,
    sweep: Annotated[
        list[str] | None, typer.Option(metavar="KEY=A,B", help="Try each value, and choose on validation data.")
    ] = None,
    seeds: Annotated[int, typer.Option(help="Runs of each model, from --seed up.")] = 1,
    seen: Annotated[Literal["auto", "keep", "drop"], typer.Option(help="Whether lists may hold seen items.")] = "auto",
    against: Annotated[
        str | None, typer.Option(metavar="NAME", help="Take differences from this model, not from the best.")
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a page with charts.")] = None,
    items: ItemsOption = None,
    set_: SetOption = None,
    seed: SeedOption = 0,
    time_limit: Annotated[str | None, typer.Option(metavar="10m", help="The time to train, for each run.")] = None,
    device: DeviceOption = "auto",
    cache: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where finished runs are kept, instead of ~/.cache/nextpick/runs."),
    ] = None,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Neither use nor keep finished runs.")] = False,
    as_json: JsonOption = False,
    reading: ReadOptions,
) -> None:
    """Train on one part of a log and score on the rest, to see which model suits it."""
    from nextpick.evaluation import study

    if report is not None:
        from nextpick.evaluation.report import check_destination

        check_destination(report)
    find_own_models(parse_model(name)[0] for name in model or ())
    with progress_display() as progress:
        evaluation = study.evaluate(
            log,
            model or study.DEFAULT_MODELS,
            split=split,
            test=test,
            k=k or study.DEFAULT_KS,
            items=items,
            settings=parse_settings(set_),
            sweep=parse_sweep(sweep or ()),
            seeds=seeds,
            seen=seen,
            against=against,
            seed=seed,
            time_limit=time_limit,
            device=device,
            cache=False if no_cache else cache or True,
            progress=progress,
            note=note,
            **reading.given(),
        )
    if as_json:
        print_json(evaluation.summary())
    else:
        _print_evaluation(evaluation)
    if report is not None:
        evaluation.write_report(report)
        note(f"Wrote {report}")


def _print_evaluation(evaluation: Evaluation) -> None:
    from nextpick.evaluation.results import CHOOSING_METRIC
    from nextpick.evaluation.wording import figure, metric_name, verdict

    metric, name, results = evaluation.metric, metric_name(evaluation.metric), evaluation.chosen

    def cell(scores: Scores, metric: str = metric, signed: bool = False) -> str:
        value, bounds = figure(scores, metric, signed)
        return f"{value} ({bounds})" if bounds else value

    def section(title: str, rows: list[dict[str, Any]]) -> None:
        if rows:
            print_line()
            print_table(rows, title)

    for line in evaluation.protocol:
        print_line(line)
    for result in results:
        rows: list[dict[str, Any]] = []
        for key in result.metrics:
            rows.append({"metric": metric_name(key), "value (95% interval)": cell(result, key)})
            if result.spread:
                rows[-1]["sd of seeds"] = result.spread[key]
            if result.without_times and key in result.without_times.metrics:
                rows[-1]["without times"] = cell(result.without_times, key)
        section(f"{result.label}, trained in {result.seconds:,.1f} s", rows)
    sweep = [
        {
            "model": result.label,
            f"validation {metric_name(CHOOSING_METRIC)}": result.validation.get(CHOOSING_METRIC),
            f"test {name}": cell(result),
            "": "chosen" if result.chosen else "",
        }
        for result in evaluation.results
        if result.swept
    ]
    section("Sweep", sweep + [{"model": label, "": "diverged"} for label in evaluation.diverged])
    by_source = [
        {"source": group, "questions": size.questions, "model": r.label, name: cell(r.breakdowns["source"][group])}
        for group, size in evaluation.groups.get("source", {}).items()
        for r in results
    ]
    section("By source", by_source)
    differences = [
        {"model": result.label, name: result.metrics[metric]}
        | ({"difference": cell(d, signed=True), "": verdict(d, metric)} if (d := result.difference) else {})
        for result in results
    ]
    if any(result.difference for result in results):
        section(f"Compared with {evaluation.reference}", differences)
