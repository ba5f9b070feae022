"""Which items of different sources are the same thing. What is unclear stays apart."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field

from nextpick.data.catalogue import FIELDS, Catalogue
from nextpick.data.id_map import IMDB, outside_id
from nextpick.data.titles import without_article


@dataclass(eq=False)
class Record:
    """One id of one source, with what identifies it."""

    source: str
    id: str
    outside: dict[str, str]  # kind of id: the id
    year: int | None
    titles: list[str]
    aliases: list[str]
    rule: str = ""  # what joined it to another record
    group: list[Record] = field(default_factory=list, repr=False)  # shared by all the records of one item


def records_of(source: str, ids: Iterable[str], catalogue: Catalogue, id_kind: str | None) -> list[Record]:
    kinds = [column for column in catalogue.columns if column not in FIELDS]
    records = []
    for id_ in ids:
        outside = {kind: value for kind in kinds if (value := catalogue.get(id_, kind))}
        if id_kind:
            outside[id_kind] = outside_id(id_kind, id_)
        year = catalogue.year(id_)
        titles, aliases = (catalogue.names(id_, aliases=False), catalogue.names(id_)) if year else ([], [])
        records.append(Record(source, id_, outside, year, titles, aliases))
    return records


def match(records: list[Record]) -> None:
    """Put the records of each item in one `group`, by the surest rule first."""
    for record in records:
        record.group = [record]
    kinds = sorted({kind for record in records for kind in record.outside}, key=lambda kind: (kind != IMDB, kind))
    for rank, kind in enumerate(kinds):
        _join_by_id(records, kind, surer=kinds[:rank])
    _join_by_name(records, "title and year", kinds, lambda record: record.titles, str)
    _join_by_name(records, "alias and year", kinds, lambda record: record.aliases, str)
    _join_by_name(records, "title without article, and year", kinds, lambda record: record.aliases, _loosely)


def _loosely(name: str) -> str:
    return without_article(name).replace(" ", "")


def _join_by_id(records: list[Record], kind: str, surer: list[str]) -> None:
    first: dict[str, Record] = {}
    for record in records:
        if kind in record.outside:
            other = first.setdefault(record.outside[kind], record)
            if other.group is not record.group and not _contradict(other, record, surer):
                _join(other, record, f"{kind} id")


def _join_by_name(
    records: list[Record],
    rule: str,
    kinds: list[str],
    names: Callable[[Record], list[str]],
    spelled: Callable[[str], str],
) -> None:
    """Join two records when a name of one is a title of the other, and neither could mean another in that source."""
    titled: dict[Hashable, list[Record]] = defaultdict(list)
    for record in records:
        for title in record.titles:
            titled[spelled(title), record.year].append(record)
    pairs: dict[tuple[Record, Record], None] = {}  # a set that keeps its order
    for record in records:
        for name in names(record):
            for other in titled.get((spelled(name), record.year), ()):
                if other.source != record.source:
                    pairs[record, other] = pairs[other, record] = None
    candidates = Counter((record, other.source) for record, other in pairs)
    for record, other in pairs:
        clear = candidates[record, other.source] == candidates[other, record.source] == 1
        apart = {member.source for member in record.group}.isdisjoint(member.source for member in other.group)
        if clear and apart and not _contradict(record, other, kinds):
            _join(record, other, rule)


def _contradict(one: Record, other: Record, kinds: list[str]) -> bool:
    """Whether outside ids say that the two items differ."""
    for kind in kinds:
        ours, theirs = ({member.outside.get(kind) for member in side.group} - {None} for side in (one, other))
        if ours and theirs and ours.isdisjoint(theirs):
            return True
    return False


def _join(one: Record, other: Record, rule: str) -> None:
    one.rule, other.rule = one.rule or rule, other.rule or rule
    one.group += other.group
    for member in other.group:
        member.group = one.group
