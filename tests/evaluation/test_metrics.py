import numpy as np
import polars as pl
import pytest
from evaluation.examples import Broken, Constant, named, walks
from sklearn.metrics import average_precision_score, ndcg_score, precision_score, recall_score

import nextpick
from nextpick.evaluation import runs
from nextpick.evaluation.intervals import MOST_UNITS, Bootstrap


def test_targets_ranked_1_2_and_11():
    # Item n has 20 - n events, so `popular` ranks it nth.
    training = pl.DataFrame(
        [(f"u{user}", n) for n in range(1, 15) for user in range(20 - n)], ["user", "item"], orient="row"
    )
    test = pl.DataFrame({"session": list("aabbcc"), "item": [14, 1, 14, 2, 14, 11]})
    found = nextpick.evaluate(training, "popular", test=test, k=10, seen="keep")["popular"].metrics
    assert found == pytest.approx(
        {
            "recall@10": 2 / 3,
            "precision@10": 2 / 30,
            "mrr@10": 0.5,
            "ndcg@10": 0.5436,
            "map": (1 + 1 / 2 + 1 / 11) / 3,
            "coverage@10": 10 / 14,
        },
        abs=1e-4,
    )


def test_a_constant_scorer_is_no_better_than_chance():
    # The first items of the file are also the most wanted, so ties broken by position would score well.
    events = walks(users=300, items=200, noise=1).with_columns(item=pl.col("item").str.slice(1).cast(int) ** 2 // 200)
    result = nextpick.evaluate(events.sort("item"), named(Constant), split="ratio", seen="keep").results[0]
    assert result.metrics["recall@20"] < 1.3 * 20 / events["item"].n_unique()


def test_scores_that_are_not_numbers_are_an_error():
    with pytest.raises(nextpick.InputError, match="not numbers"):
        nextpick.evaluate(walks(), [named(Broken), "popular"])


@pytest.mark.parametrize("model", ["popular", "transitions", "sasrec:epochs=1"])
def test_random_sequences_score_k_over_items(model):
    found = nextpick.evaluate(walks(users=900, length=6, items=100, noise=1), model, split="last", seen="keep")
    assert found[model].metrics["recall@10"] == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize(
    ("model", "settings", "seen"),
    [("transitions", {}, "drop"), ("blend", {"epochs": 1}, "keep"), ("narm", {"epochs": 1}, "auto")],
)
def test_lists_from_recommend_give_the_figures_of_evaluate(model, settings, seen, monkeypatch):
    monkeypatch.setattr(runs, "LISTS_AT_ONCE", 7)
    training, test = walks(pause=1500), walks(seed=1, users=8, length=6, items=55, pause=1500)
    evaluation = nextpick.evaluate(training, model, test=test, k=5, settings=settings, seen=seen)
    recommender = nextpick.train(training, model, settings=settings)

    def by_hand(timed):
        reciprocals, listed = [], set()
        for (user,), events in test.group_by("user", maintain_order=True):
            history = events.select("item", "time").to_dicts() if timed else events["item"].to_list()
            for at, target in list(enumerate(events["item"]))[1:]:
                items = [pick.item for pick in recommender.recommend(history[:at], 5, user=user, seen=seen).items]
                reciprocals.append(1 / (items.index(target) + 1) if target in items else 0)
                listed.update(items)
        return np.mean(np.array(reciprocals) > 0), np.mean(reciprocals), len(listed) / training["item"].n_unique()

    result = evaluation[model]
    assert evaluation.unseen_targets > 0
    assert [result.metrics[name] for name in ("recall@5", "mrr@5", "coverage@5")] == pytest.approx(by_hand(True))
    untimed = (result.without_times or result).metrics
    assert [untimed["recall@5"], untimed["mrr@5"]] == pytest.approx(by_hand(False)[:2])


def test_metrics_agree_with_scikit_learn_on_the_same_lists():
    events = walks(length=25)
    held = pl.int_range(pl.len()).over("user") >= 20
    recommender, items = nextpick.train(events.filter(~held), "transitions"), events["item"].unique().sort().to_list()
    wanted, scores = np.zeros((2, 60, len(items)))
    for row, ((user,), tail) in enumerate(events.filter(held).group_by("user", maintain_order=True)):
        wanted[row, [items.index(item) for item in tail["item"]]] = 1
        picks = recommender.recommend(user=user, k=len(items), seen="keep").items
        scores[row, [items.index(pick.item) for pick in picks]] = np.arange(len(items), 0, -1)

    found = nextpick.evaluate(events, "transitions", split="ratio", k=[1, 3, 10], seen="keep")["transitions"].metrics
    assert found["map"] == pytest.approx(average_precision_score(wanted, scores, average="samples"))
    for k in (1, 3, 10):
        listed = scores > len(items) - k
        assert found[f"recall@{k}"] == pytest.approx(recall_score(wanted, listed, average="samples"))
        assert found[f"precision@{k}"] == pytest.approx(precision_score(wanted, listed, average="samples"))
        assert found[f"ndcg@{k}"] == pytest.approx(ndcg_score(wanted, scores, k=k))


@pytest.mark.parametrize("owners", [400, 3 * MOST_UNITS])
def test_intervals_count_owners_and_not_questions(owners):
    hits = (np.random.default_rng(0).random(owners) < 0.3).astype(float)
    low, high = Bootstrap(np.arange(owners).repeat(9)).estimate({"hit": hits.repeat(9)}).scores().intervals["hit"]
    assert low < hits.mean() < high
    assert high - low == pytest.approx(2 * 1.96 * hits.std() / owners**0.5, rel=0.12)


def test_pairing_finds_a_difference_that_the_intervals_hide():
    rng, bootstrap = np.random.default_rng(0), Bootstrap(np.arange(200))
    base = rng.random(200)
    one, other = (bootstrap.estimate({"m": values}) for values in (base, base + 0.01 + rng.normal(0, 0.01, 200)))
    assert other.scores().intervals["m"][0] < one.scores().intervals["m"][1]
    assert (other - one).scores().excludes_zero("m")
    assert not (one - one).scores().excludes_zero("m")


def test_one_owner_gives_no_interval():
    assert Bootstrap(np.zeros(5)).estimate({"m": np.arange(5.0)}).scores().intervals == {}
