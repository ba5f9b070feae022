import polars as pl
import pytest
from data.logs import log_of

from nextpick.data.catalogue import Catalogue
from nextpick.data.sources import read_catalogue
from nextpick.errors import InputError

TITLES = {
    "1": "Matrix, The (1999)",
    "2": "Matrix Reloaded, The (2003)",
    "3": "Heat (1995)",
    "4": "Heat (1986)",
    "5": "这个杀手不太冷 Léon",
    "6": "Apollo 13 (1995)",
    "7": "Dead Heat (1988)",
}
FILMS = Catalogue(TITLES, {"title": list(TITLES.values())})


def test_files_are_joined_on_the_id(write):
    movies = write(
        'movieId,title,genres\n1,"Matrix, The (1999)",Action|Sci-Fi\n2,Up,(no genres listed)\n3,Léon\n', "m.csv"
    )
    links = write("movieId;imdbId;In stock\n2;1049412;no\n1;0133093;12\n9;;FALSE\n", "links.csv")
    catalogue = read_catalogue([movies, links])
    assert [catalogue.title(id_) for id_ in "1239"] == ["Matrix, The (1999)", "Up", "Léon", None]
    assert (catalogue.year("1"), catalogue.get("1", "imdb")) == (1999, "tt0133093")
    assert (catalogue.categories("1"), catalogue.categories("2")) == (["Action", "Sci-Fi"], [])
    assert catalogue.unavailable == ["2", "9"]
    assert catalogue.in_categories(["sci-fi", "ACTION"]) == ["1"]
    with pytest.raises(InputError, match=r"Unknown category 'Drama'\. The catalogue has: Action, Sci-Fi"):
        catalogue.in_categories(["Drama"])


@pytest.mark.parametrize(
    "text",
    [
        '1::"Up" (2009)::Family|Comedy\n2::It::Drama\n',
        '\ufeff电影ID,电影名称,类型\n1,"""Up"" (2009)",Family / Comedy\n2,It,Drama\n',
        'ID\tName\tCategory\n1\t"Up" (2009)\tFamily, Comedy\n2\tIt\tDrama\n',
        'id;title;tags\n1;"""Up"" (2009)";[\'Family\', \'Comedy\']\n2;It;[]\n',
        'id,title,genre\n1,"""Up"" (2009)",Family\n1,,Comedy\n2,It,\n',
    ],
)
def test_ways_to_write_categories(write, text):
    catalogue = read_catalogue(write(text))
    assert (catalogue.ids.ids, catalogue.title("1")) == (["1", "2"], '"Up" (2009)')
    assert catalogue.categories("1") == ["Family", "Comedy"]


def test_a_frame_with_lists():
    catalogue = read_catalogue(
        pl.DataFrame({"item": [7], "genres": [["A", "B"]], "year": [1999.0], "available": [False]})
    )
    assert (catalogue.categories("7"), catalogue.year("7"), catalogue.unavailable) == (["A", "B"], 1999, ["7"])


def test_a_column_of_dates_is_not_taken_for_categories(write):
    path = write("1|Toy Story (1995)|01-Jan-1995||0|1\n2|GoldenEye (1995)|01-Jan-1995||1|0\n")
    assert list(read_catalogue(path).columns) == ["title"]
    assert read_catalogue(path, item_columns="item,title,year").get("2", "year") == 1995


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,available\n1,yes\n2,maybe\n", "row 3, column 'available': 'maybe' is neither true nor false"),
        ("item,title\n1,a\n,b\n", "row 3, column 'item': the id is blank"),
        ("item,title\n1,a\n2,Matrix, The\n", "row 3: the row goes on after the last column"),
        ("item,price\n1,2\n", "needs a column named item, and one such as title"),
        ("item,title\n01,a\n", "none of the log's items: its ids are like '01', and the log's like '1'"),
    ],
)
def test_refusals(write, text, message):
    with pytest.raises(InputError, match=message):
        log_of("u 1 1", items=write(text))


def test_search_puts_whole_titles_first():
    assert FILMS.search("heat") == ["3", "4", "7"]
    assert FILMS.search("matr", limit=1) == ["1"]
    assert FILMS.search("杀手") == FILMS.search("LEON") == ["5"]
    assert FILMS.search("") == FILMS.search(".*") == []


def test_a_title_stands_for_one_item_or_lists_the_candidates():
    texts = ["the matrix", "Matrix", "Heat (1986)", "ｌｅｏｎ", "13", "zzzz"]
    assert [FILMS.resolve_title(text) for text in texts] == ["1", "1", "4", "5", None, None]
    with pytest.raises(InputError, match=r"3  Heat \(1995\)\n  4  Heat \(1986\)$"):
        FILMS.resolve_title("Heat")
    with pytest.raises(InputError, match="Matrix Reloaded"):
        FILMS.resolve_title("reloaded")
