"""Recipes: TOML files that name the sources of a mix, and how to read each."""

from __future__ import annotations

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, field_validator

from nextpick.data import limits
from nextpick.data.log import Log
from nextpick.data.mixing.pooling import Source, pool
from nextpick.data.options import ReadOptions, Thinning
from nextpick.data.refining import MINIMUMS, refine
from nextpick.data.sessions import SessionRule
from nextpick.data.sources import read_source, with_items
from nextpick.data.thinning import ALL_SOURCES, thin
from nextpick.errors import InputError


class MixOptions(ReadOptions):
    """The top of a recipe."""

    items: str | list[str] = []  # noqa: RUF012 (pydantic copies defaults)
    id_kind: str | None = None
    thin: Thinning | None = None

    @field_validator("id_kind")
    @classmethod
    def _any_case(cls, kind: str) -> str:
        return kind.strip().lower()

    def reading(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True, include=set(ReadOptions.model_fields))

    def catalogues(self, folder: Path) -> list[Path]:
        return [_beside(folder, path) for path in ([self.items] if isinstance(self.items, str) else self.items)]


class SourceOptions(MixOptions):
    """One [[source]]."""

    name: str = Field(min_length=1)
    events: str

    @field_validator("name")
    @classmethod
    def _no_colon(cls, name: str) -> str:
        if ":" in name:
            raise ValueError("a colon stands between a source's name and its ids, so the name cannot hold one")
        return name


def read_recipe(path: Path, given: ReadOptions) -> Log:
    """`given` are the options of the command or call. They count as if they stood at the top."""
    top, entries = _parse(path, given)
    sources, rules = [], []
    for entry in entries:
        # The top's minimums apply to the mix as a whole. A minimum given in the call replaces every other.
        inherited = {name: value for name, value in top.reading().items() if name not in MINIMUMS}
        options = inherited | entry.reading() | {name: 1 for name in MINIMUMS if name in given.model_fields_set}
        rules.append(SessionRule.of(ReadOptions.parse(options)))
        options |= {"session_gap": None, "seen_type": ()}
        try:
            log = read_source(_beside(path.parent, entry.events), ReadOptions.parse(options))
            log = with_items(log, entry.catalogues(path.parent), **options)
            if entry.session_gap and log.histories.times is None:
                raise InputError("session_gap needs times, and there are none. Name their column with time_col.")
        except InputError as error:
            raise InputError(f"{path}, source {entry.name!r}: {error}") from error
        sources.append(Source(entry.name, log, entry.id_kind or top.id_kind))

    seen_types = tuple(dict.fromkeys(name for options in (top, *entries) for name in options.seen_type))
    mix = refine(pool(sources), top.model_copy(update={"session_gap": None, "seen_type": seen_types}))
    timed = [
        rule if source.log.histories.times is not None else None for source, rule in zip(sources, rules, strict=True)
    ]
    if top.session_gap and not any(timed):
        raise InputError(f"{path}: session_gap needs times, and no source has any. Name their column with time_col.")
    mix = _cut_sessions(mix, timed, SessionRule.of(top))
    thinning = {at: options.thin for at, options in [(ALL_SOURCES, top), *enumerate(entries)] if options.thin}
    mix = replace(mix, histories=thin(mix.histories, thinning), thinning=thinning)
    return with_items(mix, top.catalogues(path.parent), **top.reading())


def _parse(path: Path, given: ReadOptions) -> tuple[MixOptions, list[SourceOptions]]:
    try:
        recipe = tomllib.loads(path.expanduser().read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the recipe {path}: {error.strerror}. Check the path.") from error
    except ValueError as error:
        raise InputError(f"The recipe {path} is not TOML in UTF-8: {error}.") from error
    tables = recipe.pop("source", None)
    if not (tables and isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise InputError(f"The recipe {path} names no source. Add a [[source]] table with a name and events for each.")
    limits.SOURCES.check(len(tables), str(path))
    entries = [SourceOptions.parse(table, f"{path}, source {at + 1}: ") for at, table in enumerate(tables)]
    names = [entry.name for entry in entries]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{path} has two sources named {repeated[0]!r}. Give each its own name.")
    return MixOptions.parse(recipe | given.given(), f"{path}: "), entries


def _beside(folder: Path, path: str) -> Path:
    return folder / Path(path).expanduser()


def _cut_sessions(mix: Log, rules: list[SessionRule | None], common: SessionRule | None) -> Log:
    """Cut each source by its own rule. Queries get one rule: the common one, or else the first."""
    distinct = list(dict.fromkeys(filter(None, rules)))
    if not distinct:
        return mix
    histories = mix.histories
    opens = np.zeros(histories.n_events, dtype=bool)
    opens[histories.session_starts] = True
    for rule in distinct:
        under_rule = np.array([own == rule for own in rules])[histories.sources].repeat(histories.lengths)
        np.copyto(opens, rule.opens(histories), where=under_rule)
    report = mix.report.remarking(*(f"Sessions: {rule}." for rule in distinct))
    return replace(mix.with_session_starts(opens, common or distinct[0]), report=report)
