"""The pace of RecBole's NARM on every prefix of some sessions, in its own trainer.

Runs in RecBole's own environment: recbole_narm.py TRAIN.csv SECONDS. It stops after one epoch, or after SECONDS
(which may be inf). Prints one JSON object last.
"""

import json
import sys
import time
from itertools import islice
from pathlib import Path

import pandas as pd
from recbole.config import Config
from recbole.data import create_dataset, get_dataloader
from recbole.model.sequential_recommender import NARM
from recbole.trainer import Trainer
from recbole.utils import init_seed

SETTINGS = {
    "embedding_size": 50,
    "hidden_size": 100,
    "train_batch_size": 512,
    "MAX_ITEM_LIST_LENGTH": 19,  # as in the NARM paper. RecBole pads to this, so its default of 50 would be slower.
    "train_neg_sample_args": None,
    "load_col": {"inter": ["user_id", "item_id", "timestamp"]},
    "eval_args": {"split": {"RS": [1, 0, 0]}, "group_by": "none", "order": "TO", "mode": "full"},
    "data_path": ".",
    "use_gpu": False,
}
WARM_UP_BATCHES = 3


def write_atomic_file(train_path):
    events = pd.read_csv(train_path)
    events["place"] = events.groupby("session").cumcount()
    Path("sessions").mkdir(exist_ok=True)
    header = ["user_id:token", "item_id:token", "timestamp:float"]
    events[["session", "item", "place"]].to_csv("sessions/sessions.inter", sep="\t", index=False, header=header)


def main(train_path, limit):
    write_atomic_file(train_path)
    config = Config(model="NARM", dataset="sessions", config_dict=SETTINGS)
    init_seed(0, reproducibility=True)
    dataset = create_dataset(config).build()[0]
    loader = get_dataloader(config, "train")(config, dataset, None, shuffle=True)
    trainer, sizes = Trainer(config, NARM(config, dataset)), []

    def batches():
        for batch in loader:
            yield batch
            sizes.append(len(batch))
            if time.perf_counter() - start > float(limit):
                return

    trainer._train_epoch(islice(loader, WARM_UP_BATCHES), 0)
    start = time.perf_counter()
    trainer._train_epoch(batches(), 0)
    pace = sum(sizes) / (time.perf_counter() - start)
    result = {
        "batches_timed": len(sizes),
        "batches_in_epoch": len(loader),
        "targets_in_epoch": len(dataset),
        "targets_per_second": round(pace),
        "epoch_seconds": round(len(dataset) / pace, 1),
        "extrapolated": len(sizes) < len(loader),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
