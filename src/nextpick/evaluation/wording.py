"""How results are put to people, in a terminal and in the report alike."""

from __future__ import annotations

from nextpick.errors import listed
from nextpick.evaluation.protocols import Protocol
from nextpick.evaluation.results import CHOOSING_METRIC, Scores, Size

BY_SOURCE = "Each source has its own moment. In one without times, each history's last event is tested."
SPLITS = {
    "time": "Split by time: the newest 10% of events are the test part. Each is asked for, given all that preceded it.",
    "last": "Split by last event: each history's last event is the test part, and is asked for given the rest.",
    "ratio": "Split by ratio: the last fifth of each history is the test part. One list is scored against all of it.",
    "test": "A separate test log: every event of each of its histories but the first is asked for.",
}
BREAKDOWNS = {"source": "source", "history_length": "history length", "popularity": "item popularity"}


def protocol_in_words(
    protocol: Protocol,
    size: Size,
    seen: str,
    filtered: int,
    seeds: list[int],
    time_limit: str | float | None,
    swept: bool,
) -> list[str]:
    log, owners = protocol.training, f"{protocol.tested.key}s"
    thinned = log.summary().get("thinned")
    sources = protocol.tested.histories.sources
    asked = set() if sources is None else set(sources[protocol.asked.prefixes.rows].tolist())
    untested = [name for at, name in enumerate(protocol.tested.sources) if at not in asked]
    limit = f"{time_limit:g}s" if isinstance(time_limit, int | float) else time_limit
    sentences: list[list[object]] = [  # what does not apply comes to something other than text
        [SPLITS[protocol.name], protocol.name == "time" and len(log.sources) > 1 and BY_SOURCE],
        [
            f"Training has {log.histories.n_events:,} events of {len(log.items):,} items, and all of those are ranked.",
            thinned and f"{thinned:,} events were thinned after the split.",
            f"The test has {size.questions:,} questions from {size.owners:,} {owners}.",
            untested and f"No question comes from {listed(untested)}.",
        ],
        [
            f"{size.unseen_targets:,} of {size.targets:,} targets ({size.unseen_targets / size.targets:.1%}) are "
            "items that training never saw. They count as misses."
        ],
        [
            "Seen items are dropped from the lists." if seen == "drop" else "Seen items stay in the lists.",
            filtered and f"{filtered:,} targets are seen or unavailable, and so are misses too.",
            protocol.asked.prefixes.new_visit.any() and "A query says when its target opens a session.",
        ],
        [
            "Validation data, cut from the training part, decides when to stop.",
            swept and f"Its {metric_name(CHOOSING_METRIC)} chooses the winner of each sweep.",
            f"Figures are means over the seeds {listed(seeds)}." if len(seeds) > 1 else f"The seed is {seeds[0]}.",
            limit and f"Each run had {limit} to train.",
        ],
        [f"Intervals are 95%, from a bootstrap over {owners}. Differences are paired on the same questions."],
    ]
    return [" ".join(sentence for sentence in line if isinstance(sentence, str)) for line in sentences]


def metric_name(metric: str) -> str:
    """
    >>> metric_name("recall@10"), metric_name("ndcg@5")
    ('Recall@10', 'NDCG@5')
    """
    return metric.upper() if metric.startswith(("map", "mrr", "ndcg")) else metric.capitalize()


def figure(scores: Scores, metric: str, signed: bool = False) -> tuple[str, str]:
    """A metric as text, and its interval."""
    form = "+.4f" if signed else ".4f"
    bounds = " to ".join(format(bound, form) for bound in scores.intervals.get(metric, ()))
    return format(scores.metrics[metric], form), bounds


def verdict(difference: Scores, metric: str) -> str:
    if not difference.excludes_zero(metric):
        return "no clear difference"
    return "better" if difference.metrics[metric] > 0 else "worse"
