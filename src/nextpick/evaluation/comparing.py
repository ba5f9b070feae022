"""From finished runs to an evaluation: the winners of sweeps, intervals, differences and breakdowns."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from statistics import stdev
from typing import TYPE_CHECKING, Any

import numpy as np

from nextpick import metrics
from nextpick.errors import InputError
from nextpick.evaluation.entries import Entry
from nextpick.evaluation.groups import Group, breakdowns
from nextpick.evaluation.protocols import Protocol
from nextpick.evaluation.results import CHOOSING_METRIC, Findings, Result, Sample
from nextpick.evaluation.runs import SAMPLE_LENGTH, Outcome, sample_rows
from nextpick.evaluation.wording import protocol_in_words

if TYPE_CHECKING:
    import polars as pl


class Evaluation(Findings):
    """The findings, and the forms that they can be put in."""

    def summary(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def frame(self) -> pl.DataFrame:
        """A row for each result, and a column for each metric."""
        import polars as pl

        return pl.DataFrame([{"model": r.label, "chosen": r.chosen, **r.metrics} for r in self.results])

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """One HTML page that needs no other file."""
        from nextpick.evaluation.report import write_report

        write_report(self, path)


@dataclass(frozen=True, eq=False)
class Finished:
    entry: Entry
    outcomes: list[Outcome]  # one for each seed

    @property
    def ranks(self) -> list[np.ndarray]:
        return [outcome.ranks for outcome in self.outcomes]

    @property
    def untimed_ranks(self) -> list[np.ndarray] | None:
        if all(outcome.untimed_ranks is None for outcome in self.outcomes):
            return None
        return [o.ranks if o.untimed_ranks is None else o.untimed_ranks for o in self.outcomes]

    @property
    def validation(self) -> dict[str, float]:
        return _means([outcome.card.quality.get(self.entry.model, {}) for outcome in self.outcomes])


def compare(
    protocol: Protocol,
    finished: Sequence[Finished],
    ks: list[int],
    *,
    seen: str,
    against: str | None,
    time_limit: str | float | None,
    diverged: list[str],
) -> Evaluation:
    whole, groups = Group(protocol), breakdowns(protocol)
    winners = _winners(finished)
    estimates = {one: whole.estimate(one.ranks, ks) for one in finished}
    metric = f"ndcg@{10 if 10 in ks else ks[-1]}"
    best = max(winners.values(), key=lambda one: estimates[one].scores().metrics[metric])
    reference = (winners | {one.entry.label: one for one in finished}).get(against or "", best)

    def result(one: Finished) -> Result:
        entry, cards, scores = one.entry, [outcome.card for outcome in one.outcomes], estimates[one].scores()
        per_seed = [
            metrics.means(o.ranks.astype(float), protocol.asked.targets, ks) | _coverage(o, ks) for o in one.outcomes
        ]
        speeds = [card.targets_per_second for card in cards if card.targets_per_second]
        untimed = one.untimed_ranks
        return Result(
            metrics=_means(per_seed),
            intervals=scores.intervals,
            label=entry.label,
            family=entry.family,
            model=entry.model,
            settings=cards[0].settings,
            swept=entry.swept,
            chosen=one is winners[entry.family],
            validation=one.validation,
            per_seed=per_seed,
            spread={name: stdev(seed[name] for seed in per_seed) for name in per_seed[0] if len(per_seed) > 1},
            difference=None if one is reference else (estimates[one] - estimates[reference]).scores(),
            without_times=None if untimed is None else whole.estimate(untimed, ks).scores(),
            breakdowns={
                kind: {name: group.estimate(one.ranks, ks).scores() for name, group in named.items()}
                for kind, named in groups.items()
            },
            seconds=float(np.mean([card.seconds for card in cards])),
            targets_per_second=float(np.mean(speeds)) if speeds else None,
            curves=[card.curve for card in cards],
        )

    first = finished[0].outcomes
    seen, seeds = first[0].card.seen if seen == "auto" else seen, [outcome.card.seed for outcome in first]
    filtered = int((np.isinf(first[0].ranks) & (protocol.targets >= 0)).sum())
    swept = any(one.entry.swept for one in finished)
    return Evaluation(
        **whole.size.model_dump(),
        name=PurePath(protocol.training.report.name or "the log").name,
        split=protocol.name,
        seen=seen,
        ks=ks,
        seeds=seeds,
        protocol=protocol_in_words(protocol, whole.size, seen, filtered, seeds, time_limit, swept),
        metric=metric,
        best=best.entry.label,
        reference=reference.entry.label,
        results=[result(one) for one in finished],
        diverged=diverged,
        groups={kind: {name: group.size for name, group in named.items()} for kind, named in groups.items()},
        samples=_samples(protocol, list(winners.values())),
    )


def _winners(finished: Sequence[Finished]) -> dict[str, Finished]:
    """The best entry of each family on validation data. The test part has no say."""
    families: dict[str, list[Finished]] = {}
    for one in finished:
        families.setdefault(one.entry.family, []).append(one)
    if any(len(family) > 1 and not family[0].validation for family in families.values()):
        raise InputError("The training part leaves no validation data to choose by. Use a longer log or another split.")
    return {
        name: max(family, key=lambda one: one.validation.get(CHOOSING_METRIC, 0)) for name, family in families.items()
    }


def _coverage(outcome: Outcome, ks: Sequence[int]) -> dict[str, float]:
    places = outcome.best_places
    return {f"coverage@{k}": metrics.coverage((places <= k).nonzero()[0], len(places)) for k in ks}


def _means(rows: Sequence[Mapping[str, float]]) -> dict[str, float]:
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


def _samples(protocol: Protocol, shown: Sequence[Finished]) -> list[Sample]:
    training, tested = protocol.training, protocol.tested

    def title(id_: str) -> str:
        return (training.catalogue and training.catalogue.title(training.item_id(id_))) or id_

    def sample(number: int, row: int) -> Sample:
        question = protocol.asked[row : row + 1]
        prefix, targets = question.prefixes, question.targets.items
        wanted = protocol.item_numbers[targets].tolist()
        lists = {one.entry.label: one.outcomes[0].samples[number].tolist() for one in shown}
        return Sample(
            owner=f"{'User' if prefix.rows[0] < len(tested.users) else 'Session'} {tested.owners[prefix.rows[0]]}",
            length=int(prefix.lengths[0]),
            history=[title(tested.items[item]) for item in prefix.histories.items[prefix.last(SAMPLE_LENGTH)[1]]],
            targets=[title(tested.items[item]) for item in targets],
            lists={
                label: [(title(training.items[item]), item in wanted) for item in items if item >= 0]
                for label, items in lists.items()
            },
        )

    return [sample(number, row) for number, row in enumerate(sample_rows(protocol).tolist())]
