import base64
import json
import re
import sys
from xml.etree import ElementTree

import polars as pl
import pytest
from evaluation.examples import walks, write_mix
from typer.testing import CliRunner

from nextpick import InputError
from nextpick.cli import app

MARKUP = "<img src=x onerror=alert(1)>[red]$\\oops$"
OWN_MODEL = """
from nextpick.models.transitions import Transitions

class MyModel(Transitions):
    pass
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    walks().write_csv("log.csv")


def evaluate(*arguments):
    result = CliRunner().invoke(app, ["evaluate", *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def test_json_and_the_table_give_the_same_figures():
    arguments = ["log.csv", "--model", "transitions", "--model", "popular", "-k", "3", "--seeds", "2"]
    arguments += ["--sweep", "window=1,5", "--set", "decay=0.5"]
    found, table = json.loads(evaluate(*arguments, "--json").stdout), evaluate(*arguments).stdout
    assert [result["label"] for result in found["results"]] == [
        "transitions:window=1",
        "transitions:window=5",
        "popular",
    ]
    assert found["results"][0]["settings"]["decay"] == 0.5
    for result in found["results"]:
        assert "{:.4f} ({:.4f} to {:.4f})".format(result["metrics"]["ndcg@3"], *result["intervals"]["ndcg@3"]) in table
    assert re.search(r"popular .* worse", table)


def test_a_model_from_the_current_folder_is_run_again_when_it_changes(tmp_path, monkeypatch, request):
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path])
    request.addfinalizer(lambda: sys.modules.pop("my_module"))
    (tmp_path / "my_module.py").write_text(OWN_MODEL)
    arguments = "log.csv", "--model", "my_module:MyModel:window=1", "--json"
    (result,) = json.loads(evaluate(*arguments).stdout)["results"]
    assert (result["model"], result["settings"]["window"]) == ("my_module:MyModel", 1)
    assert "earlier run" in evaluate(*arguments).stderr
    (tmp_path / "my_module.py").write_text(OWN_MODEL + "# edited")
    assert "earlier run" not in evaluate(*arguments).stderr


def test_the_report_is_whole_and_text_stays_text(tmp_path):
    write_mix(tmp_path, large=walks(), small=walks(seed=1, users=20, items=60))
    recipe = tmp_path / "mix.toml"
    recipe.write_text(recipe.read_text().replace('name = "small"', f"name = '{MARKUP}'"))
    pl.DataFrame({"item": [f"i{n}" for n in range(60)]}).with_columns(title=pl.lit(f"霸王别姬 {MARKUP}")).write_csv(
        "items.csv"
    )
    models = ["--model", "narm:epochs=1", "--model", "transitions", "--sweep", "decay=0.5,1"]
    assert MARKUP in evaluate("mix.toml", "--items", "items.csv", *models, "--report", "out/report.html").stdout

    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    for part in ("training never saw", "Difference from", "Sources", "Sweeps", "Learning curves", "Coverage@10"):
        assert part in page
    assert "霸王别姬 &lt;img src=x onerror=alert(1)&gt;[red]" in page
    assert "<img src=x" not in page and "<script" not in page
    addresses = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(addresses) == 6 and all(address.startswith("data:image/svg+xml") for address in addresses)
    charts = [ElementTree.fromstring(base64.b64decode(address.partition(",")[2])) for address in addresses]
    assert any(MARKUP in "".join(chart.itertext()) for chart in charts)


def test_a_report_on_one_user_and_one_model(tmp_path):
    walks(users=1, length=100).write_csv("log.csv")
    evaluate("log.csv", "--model", "popular", "--report", "report.html")
    assert "<b>popular</b> has an NDCG@10" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("place", ["log.csv", ".", "log.csv/report.html"])
def test_a_bad_place_for_the_report_is_refused_before_the_log_is_read(place):
    with pytest.raises(InputError, match="report"):
        evaluate("absent.csv", "--report", place)
