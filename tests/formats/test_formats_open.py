"""What each format version stored still opens, and gives the same answers."""

import json
import shutil
from pathlib import Path

import pytest
from formats.write import client_of, model_answers, store_answers

import nextpick

VERSIONS = sorted(Path(__file__).parent.glob("v[0-9]*"))


def expected(folder, name):
    def roughly(text):
        return pytest.approx(float(text), rel=1e-3, abs=1e-4)

    return json.loads((folder / "answers.json").read_text(), parse_float=roughly)[name]


@pytest.mark.parametrize(
    "folder",
    [path.parent for version in VERSIONS for path in sorted(version.glob("*/model.json"))],
    ids=lambda p: p.name,
)
def test_a_stored_model_gives_the_same_lists(folder):
    assert model_answers(nextpick.load(folder)) == expected(folder.parent, folder.name)


@pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)
def test_a_stored_database_gives_the_same_users_and_lists(version, tmp_path):
    with client_of(shutil.copytree(version, tmp_path / "copy")) as client:
        assert store_answers(client) == expected(version, "store")
