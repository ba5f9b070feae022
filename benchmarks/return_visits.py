"""How well a stored user is served on coming back.

    python benchmarks/return_visits.py LOG --session-gap 30m [--device cuda]

Each user's last return visit is held out. The figure is Recall@20 of its next five events, asked before the
visit's first click and after it.
"""

import argparse

import numpy as np

from nextpick import metrics
from nextpick.api import start_run, train_on
from nextpick.data.ragged import spans
from nextpick.data.reading import read_events
from nextpick.data.splits import Questions

MODELS = {
    "popular": ("popular", {}),
    "narm, no carry": ("narm", {"carry": False}),
    "narm": ("narm", {}),
    "blend": ("blend", {}),
}
TARGETS = 5


def return_visits(log, name, settings, run):
    histories = log.histories
    opens = histories.session_starts[histories.session_starts.searchsorted(histories.ends) - 1]
    starts, ends = opens[opens > histories.starts], histories.ends[opens > histories.starts]
    training = np.ones(histories.n_events, dtype=bool)
    training[spans(starts, ends)[1]] = False
    model = train_on(log.subset(training), name, settings, run)
    result = {}
    for moment, clicks in (("before", 0), ("after", 1)):
        first, last = starts[starts + clicks < ends] + clicks, ends[starts + clicks < ends]
        asked = Questions.about(histories, first, np.minimum(first + TARGETS, last))
        asked = asked.translated(model.log.item_indices(log.items))
        ranks = model.ranker.ranks(model.scorer.encode(asked.prefixes), asked.targets, model.excluded(asked.prefixes))
        result[moment] = round(metrics.means(ranks, asked.targets, [20])["recall@20"], 4)
        result[f"users {moment}"] = len(asked)
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("log")
    parser.add_argument("--session-gap", default="30m")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    events = read_events(options.log, session_gap=options.session_gap)
    for label, (name, settings) in MODELS.items():
        print(f"{label}:", return_visits(events, name, settings, start_run(device=options.device)), flush=True)
