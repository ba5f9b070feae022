"""Which column of a log is the user, which the item, which the time."""

from __future__ import annotations

from nextpick.data.files.names import CATALOGUE_NAMES, EVENT_NAMES, STEP_NAMES, TIME_LIKE, TIME_NAMES, named, simplified
from nextpick.data.files.table import NO_COLUMN, Table
from nextpick.data.files.times import kind_of
from nextpick.data.options import ReadOptions
from nextpick.errors import InputError, NoColumnError

CHOSEN_BY_OPTION = ("user", "item", "session", "type", "rating")
MOST_RATINGS = 21  # distinct values on a scale, as from 0 to 10 in halves


class NoOwnerError(InputError):
    """A table with titles but neither users nor sessions: most likely a catalogue."""


def wanted_columns(options: ReadOptions) -> list[str]:
    names = [*(getattr(options, f"{role}_col") for role in CHOSEN_BY_OPTION), *options.time_col]
    return [name for name in names if name and name != NO_COLUMN]


def find_roles(table: Table, options: ReadOptions) -> dict[str, str]:
    """The column for each role. After `time` may come a `clock` that adds to it, or a `step` that orders its ties."""
    chosen = {role: getattr(options, f"{role}_col") for role in CHOSEN_BY_OPTION}
    roles = {r: table.column_named(name, f"{r}_col") for r, name in chosen.items() if name not in (None, NO_COLUMN)}
    times = [table.column_named(name, "time_col") for name in options.time_col if name != NO_COLUMN]
    if table.has_header:
        for role, names in EVENT_NAMES.items():
            free = [column for column in table.columns if column not in (*roles.values(), *times)]
            if not chosen.get(role) and (found := named(free, names)):
                roles[role] = found[0]
        if not options.time_col:
            times = _time_columns(table, [column for column in table.columns if column not in roles.values()])
    else:
        roles, guessed_times = _by_position(table)
        times = [] if options.time_col else guessed_times
    _check(table, roles, options)
    if "source" in roles and not _is_prepared_mix(table, roles):
        del roles["source"]
    if "thinned" in roles and not {value.lower() for value in table.sample[roles["thinned"]]} <= {"true", "false"}:
        del roles["thinned"]
    if options.min_rating is None:
        roles.pop("rating", None)
    return roles | _time_roles(table, times)


def _check(table: Table, roles: dict[str, str], options: ReadOptions) -> None:
    if "item" not in roles:
        raise InputError(f"{table.name} has no item column. {table.what_it_has()} Name it with --item-col.")
    if "user" not in roles and "session" not in roles:
        message = f"{table.name} has no user or session column. {table.what_it_has()}"
        facts = [name for role, names in CATALOGUE_NAMES.items() if role != "item" for name in names]
        if named(table.columns, facts):
            raise NoOwnerError(f"{message} Name one with --user-col or --session-col. A catalogue goes after --items.")
        raise InputError(f"{message} Name one with --user-col or --session-col.")
    needs = {"min_rating": "rating", "event_type": "type"}
    for option, role in needs.items():
        if getattr(options, option) not in (None, ()) and role not in roles:
            cause = f"--{option.replace('_', '-')} needs a {role} column, and {table.name} has none"
            raise NoColumnError(f"{cause}. Name it with --{role}-col.", option)


def _time_columns(table: Table, free: list[str]) -> list[str]:
    usual = named(free, TIME_NAMES)
    likely = [column for column in free if TIME_LIKE.fullmatch(simplified(column))]
    kinds = {column: kind_of(table.sample[column]) for column in (*usual, *likely)}
    moments = [column for column, kind in kinds.items() if kind in ("epoch", "moment")]
    dates = [
        c for c, kind in kinds.items() if kind == "date" or (kind == "serial" and (c in usual or "date" in c.lower()))
    ]
    # order_time goes with order_date, while watch_time is a duration.
    partners = [simplified(date).replace("date", "time").replace("日期", "时间") for date in dates]
    clocks = [c for c, kind in kinds.items() if kind == "clock" and (c in usual or simplified(c) in partners)]
    if moments and moments[0] in usual:
        return moments[:1]
    if len(candidates := dates + moments) > 1 and (moments or dates[0] not in usual):
        raise InputError(
            f"{table.name} has several time columns: {', '.join(candidates)}. "
            "Name the time of the event with --time-col."
        )
    if not candidates and named(usual, ["day"]) and named(free, ["month"]):
        raise InputError(
            f"{table.name} has the day and the month in separate columns. "
            "Join them into one date, or keep the order of the file with --time-col none."
        )
    if not dates:
        return moments or usual[:1]
    numbers = [c for c in named(free, TIME_NAMES + STEP_NAMES) if kind_of(table.sample[c]) in ("count", "serial")]
    return [dates[0], *[column for column in clocks + numbers if column != dates[0]][:1]]


def _time_roles(table: Table, times: list[str]) -> dict[str, str]:
    if len(times) < 2:
        return dict(zip(["time"], times, strict=False))
    date, finer = times
    if kind_of(table.sample[finer]) == "date":
        date, finer = finer, date
    return {"time": date, "clock" if kind_of(table.sample[finer]) == "clock" else "step": finer}


def _by_position(table: Table) -> tuple[dict[str, str], list[str]]:
    """Without a header, only the usual orders are taken: user, item and perhaps a rating, with a time anywhere."""
    sample = {column: values for at, (column, values) in enumerate(table.sample.items()) if at < 2 or values}
    message = (
        f"{table.name} has no header that names its columns. "
        "Name them in order with --columns, such as user,item,rating,time."
    )
    if len(sample) > 1 and _ids_and_titles(*list(sample.values())[:2]):
        raise NoOwnerError(f"{message} A catalogue goes after --items.")
    times = [column for column in list(sample)[1:] if kind_of(sample[column]) in ("epoch", "date", "moment")]
    times = times[-1:] if len(sample) > 2 else []
    others = [column for column in sample if column not in times]
    rated = len(others) == 3 and kind_of(sample[others[2]]) == "count" and len(set(sample[others[2]])) <= MOST_RATINGS
    may_be_header = not any(character.isdigit() for values in sample.values() for character in "".join(values[:1]))
    if may_be_header or not (len(others) == 2 or rated):
        raise InputError(f"{message} If it has a header, use --user-col and --item-col.")
    return dict(zip(("user", "item", "rating"), others, strict=False)), times


def _ids_and_titles(first: list[str], second: list[str]) -> bool:
    phrases = sum(" " in value for value in second)
    return len(set(first)) == len(first) and 2 * phrases > len(second) and kind_of(second) == "other"


def _is_prepared_mix(table: Table, roles: dict[str, str]) -> bool:
    """In a mix that `prepare` wrote, owners' ids begin with their source. Elsewhere the word means a referrer."""
    sources = set(table.sample[roles["source"]])
    owners = [id_ for role in ("user", "session") if role in roles for id_ in table.sample[roles[role]]]
    return bool(sources) and all(":" in id_ and id_.partition(":")[0] in sources for id_ in owners)
