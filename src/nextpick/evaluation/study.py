"""A study: every model, setting and seed under one protocol."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nextpick.api import start_run
from nextpick.data.options import ReadOptions
from nextpick.data.reading import read_events
from nextpick.errors import DivergedError, InputError, listed
from nextpick.evaluation import cache as caching
from nextpick.evaluation.comparing import Evaluation, Finished, compare
from nextpick.evaluation.entries import Entry, entries_of
from nextpick.evaluation.protocols import Protocol
from nextpick.evaluation.runs import Outcome, run_entry
from nextpick.models import DEFAULT
from nextpick.recommender import Seen, check_seen, checked_k
from nextpick.training.run import Progress

DEFAULT_MODELS = (DEFAULT, "popular")
DEFAULT_KS = (10, 20)


def evaluate(
    log: Any,
    models: str | Iterable[str] = DEFAULT_MODELS,
    *,
    split: str | None = None,
    test: Any = None,
    k: int | Iterable[int] = DEFAULT_KS,
    items: Any = None,
    settings: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    seeds: int = 1,
    seen: Seen = "auto",
    against: str | None = None,
    seed: int = 0,
    time_limit: str | float | None = None,
    device: str = "auto",
    cache: bool | str | os.PathLike[str] = True,
    progress: Progress | None = None,
    note: Callable[[str], None] = lambda line: None,
    **reading: Any,
) -> Evaluation:
    """Train models on one part of a log, and score them on the rest or on the log `test`.

    A model is `name`, `name:key=value,...` or `module:Class`. `settings` and the grid `sweep` reach the models that
    have those keys. Each is run `seeds` times, from `seed` up, with `time_limit` for each run. Differences are taken
    from the best model, or from the one named by `against`. Finished runs are kept in the folder `cache` (True: the
    user's cache folder). `note` receives a line for each run. `reading` takes the options of `read_events`.
    """
    # Every mistake that can be found at once is: a study may take hours.
    entries = entries_of([models] if isinstance(models, str) else models, settings or {}, sweep or {})
    ks = sorted({checked_k(one) for one in (k if isinstance(k, Iterable) else [k])}) or list(DEFAULT_KS)
    _check_options(entries, seeds, seen, against)
    device = start_run(seed, time_limit, device).device

    read = read_events(log, items=items, **reading)
    for line in read.notes:
        note(line)
    tested = None if test is None else read_events(test, **ReadOptions.parse(reading).for_queries().given())
    protocol = Protocol.of(read, split, tested)
    runner = Runner(protocol, seen, max(*ks, *DEFAULT_KS), time_limit, device, cache, progress, note)

    finished, failures = [], {}
    for number, entry in enumerate(entries, 1):
        try:
            outcomes = [runner.run(entry, seed + more, f"[{number}/{len(entries)}] ") for more in range(seeds)]
            finished.append(Finished(entry, outcomes))
        except KeyboardInterrupt:
            note("Interrupted." + (" The same command goes on from the runs that have finished." if cache else ""))
            raise
        except DivergedError as error:  # a sweep is there to find such limits, so it goes on while any point is left
            failures[entry.label] = error
            if entry.label == against or all(e.label in failures for e in entries if e.family == entry.family):
                raise DivergedError(f"{entry.label}: {error}") from error
            note(f"{entry.label} diverged, and is left out.")
    return compare(protocol, finished, ks, seen=seen, against=against, time_limit=time_limit, diverged=list(failures))


@dataclass
class Runner:
    """Makes a protocol's runs, or finds them in the cache."""

    protocol: Protocol
    seen: str = "auto"
    depth: int = max(DEFAULT_KS)
    time_limit: str | float | None = None
    device: str = "auto"
    cache: bool | str | os.PathLike[str] = True
    progress: Progress | None = None
    note: Callable[[str], None] = lambda line: None

    def __post_init__(self) -> None:
        self._kept = None
        if self.cache:
            folder = caching.default_folder() if self.cache is True else Path(self.cache)
            self._kept = caching.Cache(folder, self.protocol)

    def run(self, entry: Entry, seed: int, heading: str = "") -> Outcome:
        run = start_run(seed, self.time_limit, self.device, self.progress)
        conditions = entry.settings, seed, self.seen, self.depth, self.time_limit, run.device
        path = self._kept.path(entry.model, *conditions) if self._kept else None
        outcome = caching.read_outcome(path) if path else None
        self.note(f"{heading}{entry.label}, seed {seed}" + (": kept from an earlier run" if outcome else ""))
        if outcome is None:
            outcome = run_entry(self.protocol, entry, run, self.seen, self.depth)
            if path:
                self._keep(path, outcome)
        return outcome

    def _keep(self, path: Path, outcome: Outcome) -> None:
        try:
            caching.write_outcome(path, outcome)
        except OSError as error:  # the result is still good
            self.note(f"Cannot keep this run in {path.parent}: {error.strerror}. --cache names another folder.")


def _check_options(entries: list[Entry], seeds: int, seen: str, against: str | None) -> None:
    if not isinstance(seeds, int) or seeds < 1:
        raise InputError(f"seeds is the number of runs of each model: a whole number from 1, not {seeds!r}.")
    check_seen(seen)
    names = dict.fromkeys(name for entry in entries for name in (entry.family, entry.label))
    if against is not None and against not in names:
        raise InputError(f"--against names one of the models that are compared ({listed(names)}), not {against!r}.")
