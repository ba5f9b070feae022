"""What each part of `blend` adds, on validation data.

    python benchmarks/parts.py LOG [--device cuda]

The network trains once. The judge is then fitted on one half of the validation slice with more and more of its
evidence, and scored on the other half.
"""

import argparse
from dataclasses import replace

import numpy as np

from nextpick import metrics, models
from nextpick.api import start_run
from nextpick.data.reading import read_events
from nextpick.data.shape import Shape
from nextpick.data.splits import validation_slice
from nextpick.learning import seeded
from nextpick.models.blocks.signals import N_COUNT, Signals
from nextpick.training.validation import Validation

# The features that each row hides. With none left, the judge weighs the network against popularity alone.
HIDDEN = {"+ popularity": slice(None), "+ repeats": slice(N_COUNT), "+ counts (blend)": slice(0)}


class Hiding(Signals):
    def __init__(self, signals, hidden):
        super().__init__(signals.state)
        self.hidden = hidden

    def candidates(self, prefixes, repeats):
        found = super().candidates(prefixes, repeats)
        found.features[:, self.hidden] = 0
        kept = found.features.any(1)
        return replace(found, rows=found.rows[kept], items=found.items[kept], features=found.features[kept])


def parts(log, run):
    shape, split = Shape.of(log.histories, len(log.items)), validation_slice(log.histories)
    older = log.histories.where(split.training)
    whole = Validation.of(split, older, log.items, not shape.repeats, run.device)
    odd = whole.questions.prefixes.rows % 2 == 1
    validation, asked = replace(whole, questions=whole.questions[np.flatnonzero(odd)]), whole.questions[~odd]

    def quality(scorer):
        return metrics.means(whole.ranks(scorer, asked), asked.targets, [10])["ndcg@10"]

    with seeded(run):
        counts, blend = models.build("transitions", {}, shape), models.build("blend", {}, shape)
        untrained = {name: value.clone() for name, value in blend.judge.state_dict().items()}
        counts.fit(older, validation, run)
        blend.fit(older, validation, run)
        rows = {"transitions": quality(counts), "network": quality(blend.neural)}
        for name, hidden in HIDDEN.items():
            blend.signals = Hiding(blend.signals, hidden)
            blend.judge.load_state_dict(untrained)
            blend.weigh(validation, run)
            rows[name] = quality(blend)
    return {"questions": len(asked), **{name: round(value, 4) for name, value in rows.items()}}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("log")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    print("NDCG@10:", parts(read_events(options.log), start_run(device=options.device)))
