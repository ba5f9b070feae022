"""The commands that ask a saved model for lists."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextpick.answers import Pick, Recommendations
from nextpick.cli.options import JsonOption, ModelArgument, reading_options
from nextpick.cli.output import note, print_json, print_line, print_table
from nextpick.data.options import ReadOptions
from nextpick.errors import InputError, listed

if TYPE_CHECKING:
    import polars as pl

    from nextpick.data.log import Log
    from nextpick.recommender import Recommender

ROWS_SHOWN = 2000  # more than this is a job for --out

KOption = Annotated[int, typer.Option("-k", metavar="N", help="The length of a list.")]
AllowOption = Annotated[list[str] | None, typer.Option(metavar="ITEM", help="List only these items.")]
DenyOption = Annotated[list[str] | None, typer.Option(metavar="ITEM", help="Never list these items.")]
CategoryOption = Annotated[list[str] | None, typer.Option(metavar="NAME", help="List only items in these categories.")]


@reading_options
def recommend(
    folder: ModelArgument,
    history: Annotated[
        list[str] | None, typer.Argument(metavar="[ITEM]...", help="A history, oldest first: ids or titles.")
    ] = None,
    *,
    user: Annotated[str | None, typer.Option(metavar="ID", help="A user of the training log.")] = None,
    histories: Annotated[str | None, typer.Option(metavar="LOG", help="One list for each history in a log.")] = None,
    all_users: Annotated[bool, typer.Option("--all-users", help="One list for each user in the model.")] = False,
    k: KOption = 10,
    seen: Annotated[
        str, typer.Option(metavar="auto|keep|drop", help="Items of the history. auto does what training printed.")
    ] = "auto",
    allow: AllowOption = None,
    deny: DenyOption = None,
    category: CategoryOption = None,
    new_visit: Annotated[bool, typer.Option("--new-visit", help="The history's owner has just come back.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Name the events that raised each score most.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write to a .csv, .parquet or .jsonl file.")] = None,
    as_json: JsonOption = False,
    reading: ReadOptions,
) -> None:
    """Recommend for a history, a user, or many of them. With none, give the list for a stranger."""
    many = histories is not None or all_users
    if bool(history) + (user is not None) + (histories is not None) + all_users > 1:
        raise InputError("Give only one of these: items, --user, --histories, --all-users.")
    if explain and (many or out):
        raise InputError("--explain prints one list. Give items or --user, and leave --out off.")
    if out and histories and out.resolve() == Path(histories).resolve():
        raise InputError(f"--out would overwrite the histories in {out}. Choose another file.")
    from nextpick.api import load
    from nextpick.data.writing import check_table_path

    if out:
        check_table_path(out)
    model = load(folder)
    options = {"seen": seen, "new_visit": new_visit, **_filters(model, allow, deny, category)}
    if many:
        asked = None if histories is None else _read_histories(model, histories, reading)
        return _deliver(model.stream(asked, k, **options), out, as_json)
    answer = model.recommend(_ids(model, history) if history else None, k, user=user, explain=explain, **options)
    if answer.unknown:
        note(f"Unknown items, left out of the history: {listed(answer.unknown)}")
        typed = {id_.casefold() for id_ in answer.unknown}
        if alike := [id_ for id_ in model.log.items if id_.casefold() in typed]:
            note(f"Letter case counts in ids. The model knows: {listed(alike)}")
    if user is not None and user not in model.log.users:
        note(f"The model knows no user {user!r}. Ids are compared as text.")
    if answer.basis == "popular":
        note("There is no known history to go on, so these are popular items.")
    if out:
        owner = ("session", "0") if user is None else ("user", user)
        return _deliver([_as_frame(answer, *owner)], out, as_json)
    print_json(answer.to_dict()) if as_json else print_list(answer)


def similar(
    folder: ModelArgument,
    item: Annotated[str, typer.Argument(metavar="ITEM", help="An id or a title.")],
    k: KOption = 10,
    allow: AllowOption = None,
    deny: DenyOption = None,
    category: CategoryOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the items most like one item."""
    from nextpick.api import load

    model = load(folder)
    answer = model.similar(_ids(model, [item])[0], k, **_filters(model, allow, deny, category))
    print_json(answer.to_dict()) if as_json else print_list(answer)


def print_list(answer: Recommendations, title: str | None = None) -> None:
    if not answer.items:
        return note("No item is left after the filters.")
    rows = [_row(rank, pick) for rank, pick in enumerate(answer, 1)]
    columns = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    print_table(rows, title, columns)


def _row(rank: int, pick: Pick) -> dict[str, Any]:
    because = "; ".join(f"{reason.title or reason.item} (+{reason.contribution:.2f})" for reason in pick.because or ())
    return {"rank": rank, "item": pick.item, "score": pick.score, "title": pick.title, "because": because or None}


def _read_histories(model: Recommender, source: str, reading: ReadOptions) -> Log:
    from nextpick.data.reading import read_events

    log = read_events(source, **reading.for_queries().given())
    note(*log.notes)
    if unknown := model.unknown(log.items):
        note(
            f"The model does not know {len(unknown):,} of the {len(log.items):,} items: {listed(unknown, 5)}. "
            "They are left out, and a history with nothing else gets popular items."
        )
    if len(log.users) and log.n_anonymous:
        note(f"{log.n_anonymous:,} sessions have no user, and get no list. --user-col none gives one to each session.")
    return log


def _ids(model: Recommender, texts: list[str]) -> list[str]:
    """What is not an id may be a title."""
    catalogue = model.log.catalogue
    if catalogue is None:
        return texts
    titles = [text for text in model.unknown(texts) if text not in catalogue]
    return [(text in titles and catalogue.resolve_title(text)) or text for text in texts]


def _filters(
    model: Recommender, allow: list[str] | None, deny: list[str] | None, category: list[str] | None
) -> dict[str, Any]:
    allowed, denied = _ids(model, allow or []), _ids(model, deny or [])
    if unknown := model.unknown([*allowed, *denied]):
        note(f"Unknown items in --allow or --deny: {listed(unknown)}")
    return {"allow": allowed or None, "deny": denied, "category": category or ()}


def _as_frame(answer: Recommendations, key: str, owner: str) -> pl.DataFrame:
    import polars as pl

    rows = [{key: owner, **_row(rank, pick)} for rank, pick in enumerate(answer, 1)]
    schema = {key: pl.String, "rank": pl.Int64, "item": pl.String, "score": pl.Float32}
    return pl.DataFrame(rows, schema | ({"title": pl.String} if any(pick.title for pick in answer) else {}))


def _deliver(frames: Iterable[pl.DataFrame], out: Path | None, as_json: bool) -> None:
    if out:
        return _write(frames, out, as_json)
    rows: list[dict[str, Any]] = []
    for frame in frames:
        if not as_json and len(rows) + len(frame) > ROWS_SHOWN:
            raise InputError(f"These lists have over {ROWS_SHOWN:,} rows. Write them to a file: --out lists.csv.")
        rows += frame.to_dicts()
    print_json({"rows": rows}) if as_json else print_table(rows)


def _write(frames: Iterable[pl.DataFrame], out: Path, as_json: bool) -> None:
    from nextpick.data.writing import write_table

    counts = {"lists": 0, "rows": 0}

    def counted() -> Iterator[pl.DataFrame]:
        for frame in frames:
            counts["lists"] += int((frame["rank"] == 1).sum())
            counts["rows"] += len(frame)
            yield frame

    write_table(counted(), out)
    if as_json:
        return print_json({**counts, "file": str(out)})
    print_line(f"Wrote {counts['rows']:,} rows in {counts['lists']:,} lists to {out}")
