"""Logs whose right answers are known, and models with known behaviour, named here as a researcher's own would be."""

from typing import ClassVar

import numpy as np
import polars as pl

from nextpick.models.popular import Popular
from nextpick.models.transitions import Transitions
from nextpick.ranking import Queries
from nextpick.training import config as configs

START = 1_700_000_000


def walks(seed=0, users=60, length=20, items=50, noise=0.3, pause=600):
    """Each user goes round the items in order, with a jump now and then. Times are distinct."""
    rng = np.random.default_rng(seed)
    steps = np.where(rng.random((users, length)) < noise, rng.integers(items, size=(users, length)), 1)
    steps[:, 0] = rng.integers(items, size=users)
    times = rng.integers(1, 2 * pause, size=(users, length)).cumsum(1) * 1000 + np.arange(users)[:, None]
    return pl.DataFrame(
        {
            "user": [f"u{user}" for user in range(users) for _ in range(length)],
            "item": [f"i{item}" for item in (steps.cumsum(1) % items).ravel()],
            "time": START * 1000 + times.ravel(),
        }
    )


def write_mix(folder, top="", **sources):
    """A recipe whose sources share their item ids."""
    lines = ['id_kind = "shared"', top]
    for name, events in sources.items():
        events.write_csv(folder / f"{name}.csv")
        lines += ["[[source]]", f'name = "{name}"', f'events = "{name}.csv"']
    (folder / "mix.toml").write_text("\n".join(lines))
    return folder / "mix.toml"


def named(model):
    return f"{__name__}:{model.__name__}"


class Constant(Popular):
    def bias(self):
        return np.zeros(self.shape.items, dtype=np.float32)


class Broken(Popular):
    """Its scores are not numbers, unless it is mended."""

    class Config(configs.Config):
        mended: bool = False

    def bias(self):
        return super().bias() * (1 if self.config.mended else np.nan)


class Favourite(Popular):
    """Puts the item with one number first."""

    class Config(configs.Config):
        item: int = 0

    def bias(self):
        return (np.arange(self.shape.items) == self.config.item).astype(np.float32)


class Shuffled(Popular):
    """An order that depends on the seed alone. It counts its runs, and can be interrupted in one."""

    seeds: ClassVar[list[int]] = []
    interrupt = staticmethod(lambda seed: None)

    def fit(self, histories, validation, run):
        self.seeds.append(run.seed)
        self.interrupt(run.seed)
        self.counts = np.random.default_rng(run.seed).random(self.shape.items, dtype=np.float32)

    def extend(self, histories, fresh, run):
        pass


class NeedsTimes(Transitions):
    """Has nothing to go on without times."""

    def encode(self, prefixes):
        queries = super().encode(prefixes)
        return Queries(queries.vectors, queries.blank | (prefixes.histories.times is None), queries.sparse)


class Spy(Popular):
    """Reads sessions, and records all that it is shown."""

    needs_sessions = True
    learned: ClassVar[list] = []
    asked: ClassVar[list] = []

    def fit(self, histories, validation, run):
        self.learned.append(histories)
        super().fit(histories, validation, run)

    def extend(self, histories, fresh, run):
        self.learned.append(histories)
        super().extend(histories, fresh, run)

    def encode(self, prefixes):
        self.asked.append(prefixes)
        return super().encode(prefixes)

    @classmethod
    def forget(cls):
        cls.learned.clear()
        cls.asked.clear()
