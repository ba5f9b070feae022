"""RecTools' SASRec on a leave-last-out split: NDCG@10 after each epoch, and the speed of lists.

Runs in RecTools' own environment: rectools_sasrec.py TRAIN.csv TEST.csv SECONDS. Prints one JSON object last.
"""

import json
import logging
import sys
import time

import numpy as np
import pandas as pd
from pytorch_lightning import Trainer, seed_everything
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import SASRecModel


def quiet_trainer(**_):
    off = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "enable_model_summary": False}
    return Trainer(accelerator="cpu", min_epochs=1, max_epochs=1, **off)


def ndcg_at_10(model, dataset, test):
    lists = model.recommend(test.user.to_numpy(), dataset, k=10, filter_viewed=True)
    hits = lists.merge(test, left_on=[Columns.User, Columns.Item], right_on=["user", "item"])
    return float((1 / np.log2(hits[Columns.Rank] + 1)).sum() / len(test))


def one_list_ms(model, dataset, users):
    times = []
    for user in users:
        start = time.perf_counter()
        model.recommend([user], dataset, k=10, filter_viewed=True)
        times.append(time.perf_counter() - start)
    return 1000 * float(np.median(times))


def main(train_path, test_path, limit):
    logging.disable(logging.INFO)
    seed_everything(0)
    train, test = pd.read_csv(train_path), pd.read_csv(test_path)
    # Row numbers stand in for times, so that events in the same second keep their order.
    events = {Columns.User: train.user, Columns.Item: train.item, Columns.Weight: 1.0}
    dataset = Dataset.construct(pd.DataFrame({**events, Columns.Datetime: pd.to_datetime(train.index, unit="s")}))
    model = SASRecModel(
        n_factors=64, n_heads=2, n_blocks=2, session_max_len=200, loss="softmax", get_trainer_func=quiet_trainer
    )
    curve, seconds = [], 0.0
    while seconds < float(limit):
        start = time.perf_counter()
        model.fit_partial(dataset, min_epochs=1, max_epochs=1)
        seconds += time.perf_counter() - start  # scoring is left off the peer's clock
        curve.append({"seconds": round(seconds, 1), "ndcg@10": round(ndcg_at_10(model, dataset, test), 4)})
        print(curve[-1], file=sys.stderr, flush=True)
    start = time.perf_counter()
    model.recommend(test.user.to_numpy(), dataset, k=10, filter_viewed=True)
    speeds = {"lists_per_second": len(test) / (time.perf_counter() - start)}
    print(json.dumps({"curve": curve, "one_list_ms": one_list_ms(model, dataset, test.user[:100]), **speeds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
