"""Bringing a saved model up to date, from its own weights rather than from scratch."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from nextpick.api import load_version, start_run
from nextpick.data.catalogue import Catalogue
from nextpick.data.log import Log
from nextpick.data.merging import erase_users, merge
from nextpick.data.reading import read_like
from nextpick.data.sources import read_catalogue, with_catalogue
from nextpick.data.vocabulary import UNKNOWN
from nextpick.errors import InputError
from nextpick.folder import check_destination, current_version
from nextpick.learning import seeded
from nextpick.recommender import Recommender
from nextpick.training.run import Progress, Run
from nextpick.updating import growing, vetting
from nextpick.updating.arrivals import Arrivals, from_store
from nextpick.updating.vetting import Verdict

Location = str | os.PathLike[str]

LOCK = ".update.lock"  # held from reading the model to replacing it; a save's own lock covers only the writing
CATALOGUE_OPTIONS = {"item_col", "item_columns", "encoding", "skip_bad_rows"}
UNMEASURED = Verdict({}, 0, clearly_worse=False)


class WorseModelError(InputError):
    """The updated model was clearly worse than the old one, so it was not saved."""


@dataclass(frozen=True)
class Update:
    """What an update did."""

    model: Recommender
    folder: Path
    changed: bool
    new_events: int
    new_users: int
    new_items: int
    erased_users: int
    verdict: Verdict
    notes: list[str]  # on how the log was read
    seconds: float

    def summary(self) -> dict[str, Any]:
        counts = ("changed", "new_events", "new_users", "new_items", "erased_users", "seconds")
        own = {"model": self.model.card.model, "folder": str(self.folder)}
        return self.model.log.summary() | own | {name: getattr(self, name) for name in counts} | asdict(self.verdict)


def update(
    folder: Location,
    log: Any = None,
    *,
    db: Location | None = None,
    items: Any = None,
    out: Location | None = None,
    force: bool = False,
    seed: int = 0,
    time_limit: str | float | None = None,
    device: str = "auto",
    progress: Progress | None = None,
    **reading: Any,
) -> Update:
    """Teach the model in a folder the events that it lacks, from a log or a service's store, and save it again.

    `items` refreshes the catalogue. `out` is another folder for the result. A clearly worse model is a
    `WorseModelError`, unless `force` accepts it. The other options are those of `train`.
    """
    run = start_run(seed, time_limit, device, progress)
    return update_in(run, folder, log, db=db, items=items, out=out, force=force, **reading)


def update_in(
    run: Run,
    folder: Location,
    log: Any,
    *,
    db: Location | None,
    items: Any,
    out: Location | None,
    force: bool,
    **reading: Any,
) -> Update:
    """`update`, in a run that has been started."""
    began, folder, out = time.monotonic(), Path(folder), Path(folder if out is None else out)
    if log is not None and db is not None:
        raise InputError("Give a log or --db, not both: an event that is in both with two times would count twice.")
    if log is None and db is None and items is None:
        raise InputError("Nothing to update with. Give a log, or --db, or --items.")
    if log is None and (unused := sorted(reading.keys() - CATALOGUE_OPTIONS)):
        raise InputError(f"--{unused[0].replace('_', '-')} says how to read a log, and none is given. Leave it out.")
    current_version(folder)  # refuses a folder without a model, before a lock file is made there
    check_destination(out)
    in_place = out.exists() and out.samefile(folder)

    with _turn(folder, run) if in_place else nullcontext(), seeded(run):
        run.progress("Opening the model", 0, "")
        version, old = load_version(folder)
        if db is None:
            arrivals = Arrivals(None if log is None else read_like(log, old.log, **reading))
        else:
            arrivals = from_store(db, old.log)
        kept, kept_users = _forgetting(old.log, arrivals)
        merged, fresh = merge(kept, arrivals.log) if arrivals.log else (kept, _no_events(kept))
        if items is not None:
            merged = _catalogued(merged, read_catalogue(items, **reading), growing.has_item_rows(old.scorer))
        changed = bool(fresh.any() or kept is not old.log or _facts(merged) != _facts(old.log))
        new, verdict = _learn(old, merged, fresh, kept_users, run) if changed else (old, UNMEASURED)

        if in_place and current_version(folder) != version:
            raise InputError(f"Another model was saved in {folder} meanwhile, and it stays. Run the update again.")
        if verdict.clearly_worse and not force:
            if erases := in_place and bool(arrivals.erased or arrivals.erased_visits):  # those do not wait
                kept, kept_users = _forgetting(old.log, replace(arrivals, signed_in=()))
                _learn(old, kept, _no_events(kept), kept_users, run)[0].save(out)
            raise WorseModelError(_refusal(verdict, erases))
        if changed or not in_place:
            new.save(out)
    return Update(
        new,
        out,
        changed,
        new_events=int(fresh.sum()),
        new_users=len(merged.users) - len(kept.users),
        new_items=len(merged.items) - len(kept.items),
        erased_users=len(arrivals.erased),
        verdict=verdict,
        notes=[] if log is None or arrivals.log is None else arrivals.log.notes,
        seconds=time.monotonic() - began,
    )


@contextmanager
def _turn(folder: Path, run: Run) -> Iterator[None]:
    """Updates of one folder take turns, so that each starts from the one before."""
    lock = FileLock(folder / LOCK)
    try:
        try:
            turn = lock.acquire(blocking=False)
        except Timeout:
            run.progress("Waiting for another update of this model", 0, "")
            turn = lock.acquire()
    except OSError as error:
        raise InputError(f"Cannot update the model in {folder}: {error.strerror or error}.") from error
    with turn:
        yield


def _forgetting(log: Log, arrivals: Arrivals) -> tuple[Log, np.ndarray]:
    """The log without what the store no longer has under the same owner, and the old numbers of its users."""
    if visits := arrivals.signed_in + arrivals.erased_visits:
        log = log.subset(~np.isin(log.histories.rows, visits), keep_items=True)
    return erase_users(log, arrivals.erased) if arrivals.erased else (log, np.arange(len(log.users)))


def _catalogued(log: Log, catalogue: Catalogue, has_rows: bool) -> Log:
    """The log with its catalogue refreshed, and with the items without events that have a vector to borrow."""
    log = with_catalogue(log, catalogue)
    lacking = [id_ for id_ in map(log.item_id, catalogue.ids) if id_ not in log.items]
    return replace(log, items=log.items.extended(growing.borrowers(log, lacking))) if has_rows and lacking else log


def _facts(log: Log) -> tuple[Any, ...]:
    """What an update may change without a new event."""
    catalogue = None if log.catalogue is None else (log.catalogue.ids.ids, log.catalogue.columns)
    return len(log.items), catalogue, log.session_rule, log.seen_types


def _no_events(log: Log) -> np.ndarray:
    return np.zeros(log.histories.n_events, dtype=bool)


def _learn(
    old: Recommender, log: Log, fresh: np.ndarray, kept_users: np.ndarray, run: Run
) -> tuple[Recommender, Verdict]:
    """Learn the fresh events but the newest, compare with the old model on those, and then learn them too."""
    if not log.histories.n_events:
        raise InputError("Every user of the model was erased, so nothing is left of it. Delete its folder.")
    scorer, n_items = growing.grown(old, log, kept_users), len(log.items)
    run.allow_for_saving(log.histories.n_events, n_items)
    card = old.card.model_copy(update={"shape": scorer.shape, "seen": "drop" if log.seen_types else old.card.seen})
    growing.borrow_rows(scorer, log, _occurring(old.log, n_items))  # for new items, a better start than noise
    users = np.arange(len(log.users))
    has_row = users < len(kept_users)

    def extended(part: Log, events: np.ndarray) -> tuple[Recommender, np.ndarray]:
        """The model after these events, and a mask of the items that it knows anything about."""
        newcomers = users[~has_row & (part.histories.lengths[users] > 0)]
        growing.start_users(scorer, part.histories, newcomers)
        has_row[newcomers] = True
        scorer.extend(part.histories, events, run)
        learned = _occurring(part, n_items)
        return Recommender(scorer, part, card, run.device), learned | growing.borrow_rows(scorer, part, learned)

    split, verdict = vetting.newest_slice(log.histories, fresh, n_items), UNMEASURED
    if len(questions := split.questions.compact()):
        run.progress("Asking the old model", 0, "")
        began, was_known = time.monotonic(), np.arange(n_items) < len(old.log.items)
        strangers = np.full(len(users) - len(kept_users), UNKNOWN)  # new users, whom both are asked about alike
        before = vetting.answers(
            replace(old, device=run.device), questions, was_known, np.append(kept_users, strangers)
        )
        run.reserve(2 * (time.monotonic() - began))  # to ask the new model, and to count again
        trial, known = extended(replace(log, histories=log.histories.where(split.training)), fresh[split.training])
        run.progress("Comparing with the old model", 0, "")
        after = vetting.answers(trial, questions, known | was_known, np.append(users[: len(kept_users)], strangers))
        verdict, fresh = vetting.compare(before, after, questions), ~split.training
        run.reserved = 0
        del trial  # on a large log, its arrays need not outlive this stage
    return extended(log, fresh)[0], verdict


def _occurring(log: Log, n_items: int) -> np.ndarray:
    return np.bincount(log.histories.items, minlength=n_items) > 0


def _refusal(verdict: Verdict, erased: bool) -> str:
    before, after = (verdict.quality[when][vetting.METRIC] for when in ("before", "after"))
    return (
        f"The update made the model clearly worse: {vetting.METRIC} fell from {before:.4f} to {after:.4f} on "
        f"{verdict.questions:,} of the newest events. The old model stays{', without the erased users' * erased}. "
        "Look for robots or a changed format in the new events, or train afresh. --force saves it all the same."
    )
