"""What an evaluation found. `--json` prints these fields as they stand."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel

CHOOSING_METRIC = "ndcg@10"  # on validation data, for a sweep


class Scores(BaseModel):
    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]  # 95%

    def excludes_zero(self, metric: str) -> bool:
        low, high = self.intervals.get(metric, (0, 0))
        return low > 0 or high < 0


class Size(BaseModel):
    owners: int  # users or sessions
    questions: int
    targets: int
    unseen_targets: int


class Result(Scores):
    """One model with one set of settings. Its metrics are means over the seeds."""

    label: str
    family: str  # the label before a sweep added to it
    model: str
    settings: dict[str, Any]  # all of them
    swept: dict[str, Any]
    chosen: bool  # false for the points of a sweep that lost on validation data
    validation: dict[str, float]
    per_seed: list[dict[str, float]]
    spread: dict[str, float]  # the standard deviation between seeds, if there are several
    difference: Scores | None  # this result less the reference, paired by question
    without_times: Scores | None  # only where the lists change without the queries' times
    breakdowns: dict[str, dict[str, Scores]]
    seconds: float  # of training, for one seed
    targets_per_second: float | None
    curves: list[list[dict[str, float]]]  # for each seed


class Sample(BaseModel):
    """One question and its answers, by title where there is one."""

    owner: str
    length: int
    history: list[str]  # its newest events
    targets: list[str]
    lists: dict[str, list[tuple[str, bool]]]  # by label: each item, and whether it is a target


class Findings(Size):
    """All that a study found. The report is made from this."""

    name: str
    split: str
    seen: str
    ks: list[int]
    seeds: list[int]
    protocol: list[str]  # in words
    metric: str  # the one that orders the results
    best: str
    reference: str  # what each difference is taken from
    results: list[Result]
    diverged: list[str]  # points of a sweep that gave no result
    groups: dict[str, dict[str, Size]]
    samples: list[Sample]

    def __getitem__(self, label: str) -> Result:
        """A result by its label. A swept model's own name gives the point that was chosen."""
        return ({r.family: r for r in self.chosen} | {r.label: r for r in self.results})[label]

    def __repr__(self) -> str:
        scores = ", ".join(f"{result.label} {result.metrics[self.metric]:.4f}" for result in self.chosen)
        return f"Evaluation({self.split}, {self.questions:,} questions, {self.metric}: {scores})"

    __str__ = __repr__

    @property
    def chosen(self) -> list[Result]:
        """One result for each model, best first."""
        return sorted((r for r in self.results if r.chosen), key=lambda result: -result.metrics[self.metric])
