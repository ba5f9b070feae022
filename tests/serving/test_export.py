import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from serving import kit


@pytest.mark.parametrize(("name", "flags"), [("narm", []), ("narm", ["--new-visit"]), ("caser", [])])
def test_dot_products_reproduce_recommend(cli, trained, folder, tmp_path, name, flags):
    (model := trained(name)).save(folder)
    result = cli("export", folder, "--out", tmp_path / "out", "--json", *flags).json
    items, users = map(pl.read_parquet, result["files"])
    assert "quality" not in result and (len(items), len(users)) == (len(kit.ITEMS), result["users"]) == (30, 40)
    items = items.filter("available")
    for user, vector in users.head(5).rows():
        scores = items["vector"].to_numpy() @ np.array(vector)
        picks = model.recommend(user=user, k=100, seen="keep", new_visit=bool(flags))
        assert dict(zip(items["item"], scores, strict=True)) == pytest.approx(
            {p.item: p.score for p in picks}, abs=1e-4
        )


def test_a_sparse_part_is_owned_up_to(cli, trained, folder, tmp_path):
    model, quality = trained("blend"), {"blend": {"recall@20": 0.75}, "blend, vectors alone": {"recall@20": 0.25}}
    replace(model, card=model.card.model_copy(update={"quality": quality})).save(folder)
    output = cli("export", folder, "--out", tmp_path / "out").out
    assert re.search(r"(?s)find \d+% of its top 10.*blend +0.7500.*vectors alone +0.2500", output)


def test_a_model_without_vectors_is_refused(cli, folder, tmp_path):
    assert "has no vectors" in cli("export", folder, "--out", tmp_path / "out", code=2).err
    assert not (tmp_path / "out").exists()
