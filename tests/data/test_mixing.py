import numpy as np
import polars as pl
import pytest
from data.logs import sequences, table

from nextpick.data.catalogue import Catalogue
from nextpick.data.inspecting import inspect
from nextpick.data.merging import merge
from nextpick.data.mixing.matching import match, records_of
from nextpick.data.preparing import prepare
from nextpick.data.reading import read_events
from nextpick.data.stored import load_log, save_log
from nextpick.errors import InputError

RECIPE = """
session_gap = "1h"

[[source]]
name = "large"
events = "large/ratings.csv"
items = ["large/movies.csv", "large/links.csv"]
thin = { above = 2, keep = 1, plus_one_in = 50 }

[[source]]
name = "tweets"
events = "tweets.csv"
id_kind = "imdb"
session_gap = "1d"

[[source]]
name = "cn"
events = "cn.csv"
items = "cn-items.csv"
encoding = "gbk"
"""


@pytest.fixture
def recipe(write):
    write("user,item,time\n1,1,0\n1,2,9000\n2,1,5\n2,3,6\n3,1,7\n", "large/ratings.csv")
    write('item,title\n1,Toy Story (1995)\n2,"Shawshank Redemption, The (1994)"\n3,Heat (1995)\n', "large/movies.csv")
    write("item,imdbId\n1,0114709\n", "large/links.csv")
    write("user,item,time\n1,tt0114709,0\n1,3,9000\n2,114709,0\n", "tweets.csv")
    write("会话,电影\ns,9\ns,1\n", "cn.csv", "gbk")
    write(
        "电影ID,电影名称,上映年份\n9,肖申克的救赎 The Shawshank Redemption,1994\n1,Heat,1986\n", "cn-items.csv", "gbk"
    )
    return write(RECIPE, "mix.toml")


def test_the_same_film_is_one_item_and_users_stay_apart(recipe):
    log = read_events(recipe)
    assert sequences(log) == {
        "large:1": "large:1 | large:2",
        "large:2": "large:1 large:3",
        "large:3": "large:1",
        "tweets:1": "large:1 tweets:3",
        "tweets:2": "large:1",
        "cn:s": "large:2 cn:1",
    }
    assert table(log).filter("thinned").select("source", "item").rows() == [("large", "large:1")] * 2
    found = log.item_indices(["tweets:0114709", "cn:9", "large:2", "9"]).tolist()
    assert found == [*log.items.indices(["large:1", "large:2", "large:2"]), -1]
    assert log.catalogue.resolve_title("肖申克的救赎") == "large:2"


def test_minimums_at_the_top_count_over_the_mix(recipe):
    recipe.write_text("min_item_events = 2\n" + RECIPE)
    assert read_events(recipe).items.ids == ["large:1", "large:2"]
    assert len(read_events(recipe, min_item_events=1).items) == 5


def test_sources_that_share_ids_keep_them(write):
    write("user,item\n1,a\n", "x.csv")
    sources = "".join(f'[[source]]\nname = "{name}"\nevents = "x.csv"\n' for name in ("web", "app"))
    assert sequences(read_events(write('id_kind = "sku"\n' + sources, "mix.toml"))) == {"web:1": "a", "app:1": "a"}
    assert sequences(read_events(write(sources, "mix.toml"))) == {"web:1": "web:a", "app:1": "app:a"}


@pytest.mark.parametrize("format", ["csv", "parquet", "jsonl"])
def test_what_prepare_writes_reads_back_the_same(recipe, tmp_path, format):
    log, out = read_events(recipe), tmp_path / "out"
    prepare(log, out, format=format)
    back = read_events(out / f"events.{format}", items=out / f"items.{format}")
    assert table(back).equals(table(log))
    assert (sequences(back), back.items.ids) == (sequences(log), log.items.ids)
    assert back.catalogue.names("large:2") == log.catalogue.names("large:2")


def test_prepare_says_which_ids_became_which_item(recipe, tmp_path):
    prepare(recipe, tmp_path / "out")
    rows = pl.read_csv(tmp_path / "out" / "matches.csv", infer_schema=False).rows()
    assert ("tweets", "114709", "large:1", "imdb id") in rows
    assert ("cn", "9", "large:2", "title and year") in rows
    assert ("cn", "1", "cn:1", "unmatched") in rows


def test_statistics_per_source(recipe):
    tables = inspect(recipe)["statistics"]
    assert tables["as_read"][0] == {"source": "large", "events": 5, "items": 3, "users": 3, "density": 5 / 9}
    counts = [(row["source"], row["events"], row["sessions"], row["test_sequences"]) for row in tables["sequences"]]
    assert counts == [("large", 5, 4, 0), ("tweets", 3, 2, 1), ("cn", 2, 1, 1), ("all", 10, 7, 2)]


def test_a_saved_mix_loads_exactly(recipe, tmp_path):
    log = read_events(recipe)
    save_log(log, tmp_path / "model")
    back = load_log(tmp_path / "model")
    for name in ("offsets", "items", "times", "sessions", "types", "thinned", "users", "sources"):
        np.testing.assert_array_equal(getattr(back.histories, name), getattr(log.histories, name), strict=True)
    assert (back.owners, back.session_rule, back.thinning) == (log.owners, log.session_rule, log.thinning)
    assert back.catalogue.columns == log.catalogue.columns
    assert back.item_id("tweets:tt114709") == "large:1"


def test_an_update_finds_items_under_the_names_they_had(recipe, write):
    old = read_events(recipe)
    write("user,item,time\n1,114709,0\n1,0114709,9500\n1,77,9600\n", "today.csv")
    today = write('[[source]]\nname = "tweets"\nevents = "today.csv"\nid_kind = "imdb"\n', "today.toml")
    log, fresh = merge(old, read_events(today))
    assert table(log).filter(fresh)["item"].to_list() == ["large:1", "77"]
    assert log.item_id("tweets:tt0000077") == "77"


def joins(ours: list[str], theirs: list[str], **columns: list) -> list[tuple[str, str]]:
    one = records_of("a", ours, Catalogue(ours, {"title": ours, **columns}), None)
    other = records_of("b", theirs, Catalogue(theirs, {"title": theirs}), None)
    match(one + other)
    return [(record.id, partner.id) for record in one for partner in record.group if partner is not record]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("Matrix, The (1999)", "THE MATRIX (1999)"),
        ("Amélie (2001)", "Ａｍｅｌｉｅ（２００１）"),
        ("Postman, The (Postino, Il) (1994)", "Il postino (1994)"),
        ("Avventura, L' (1960)", "L'avventura (1960)"),
        ("Fast & Furious (2009)", "The Fast and Furious (2009)"),
        ("千与千寻 千と千尋の神隠し (2001)", "千与千寻 (2001)"),
        ("霸王别姬 霸王別姬 (1993)", "霸王别姬 (1993)"),
    ],
)
def test_spellings_of_one_title_match(ours, theirs):
    assert joins([ours], [theirs]) == [(ours, theirs)]


def test_an_alias_matches_a_title():
    assert joins(["霸王别姬 (1993)"], ["Farewell My Concubine (1993)"], aliases=["再见(港)|Farewell My Concubine"])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["Heat (1995)"], ["Heat (1986)"]),
        (["Heat"], ["Heat"]),
        (["Hamlet (2000)", "HAMLET (2000)"], ["Hamlet (2000)"]),
        (["Che (Part 1) (2008)"], ["Che (Part 2) (2008)"]),
        (["Alien (Director's Cut) (2003)"], ["Brazil (Director's Cut) (2003)"]),
        (["大话西游 月光宝盒 (1995)"], ["大话西游 大圣娶亲 (1995)"]),
    ],
)
def test_what_is_unclear_stays_apart(ours, theirs):
    assert joins(ours, theirs) == []


def test_outside_ids_overrule_titles():
    records = [records_of(id_, [id_], Catalogue([id_], {"title": ["Heat (1995)"]}), "imdb")[0] for id_ in "12"]
    match(records)
    assert records[0].group is not records[1].group


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("session_gap = ", "is not TOML"),
        ("min_item_events = 5", "names no source"),
        ('[[source]]\nname = "a"', "source 1: events: Field required"),
        ('[[source]]\nname = "a"\nevents = "x"\nthin = { abov = 1 }', "'thin.abov'. The valid ones are: above"),
        ('[[source]]\nname = "a"\nevents = "x"\n' * 2, "two sources named 'a'"),
        ('[[source]]\nname = "a"\nevents = "x"\n', "source 'a': There is no file"),
    ],
)
def test_recipe_refusals(write, text, message):
    with pytest.raises(InputError, match=message):
        read_events(write(text, "mix.toml"))
