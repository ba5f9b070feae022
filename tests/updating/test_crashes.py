"""A save is cut short at each of its file-system calls in turn. `train` and `update` write only through it."""

import json
import os
import signal
import subprocess
import sys
from itertools import count

import pytest
from updating import faults
from updating.days import day, saved, update

import nextpick

NEW = day(1, ["de"])


def contents(folder):
    model = nextpick.load(folder)
    return model.log.summary(), model.recommend(["d"]).to_dict()


@pytest.fixture
def old_and_new(tmp_path):
    update(saved("transitions", tmp_path / "old"), NEW, out=tmp_path / "new")
    return contents(tmp_path / "old"), contents(tmp_path / "new")


def check_old_then_new(left, old, new):
    switch = left.index(new)
    assert left == [old] * switch + [new] * (len(left) - switch)
    assert 10 < switch < len(left) - 1  # faults came on both sides of the switch


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL")
def test_kill_9_leaves_the_old_model_or_the_new_one(old_and_new, tmp_path):
    line = [sys.executable, faults.__file__, tmp_path / "new", tmp_path / "old", tmp_path / "left"]
    *killed, last = json.loads(subprocess.run(line, stdout=subprocess.PIPE, check=True).stdout)
    assert (set(killed), last) == ({-signal.SIGKILL}, 0)
    folders = [tmp_path / "left" / str(number) for number in range(len(killed) + 1)]
    check_old_then_new([*map(contents, folders)], *old_and_new)

    update(folders[10], NEW)  # neither a stale lock nor a half-written version is in the way
    assert contents(folders[10]) == old_and_new[1]
    assert len(list(folders[10].glob("version-*"))) == 1


def test_a_full_disk_leaves_the_old_model_or_the_new_one(old_and_new, tmp_path):
    log, left = nextpick.read_events(NEW), []
    for due in count():
        folder, disk = saved("transitions", tmp_path / str(due)), faults.DiskFills(due)
        with pytest.MonkeyPatch.context() as monkeypatch:
            faults.before_each_call(monkeypatch.setattr, disk)
            try:
                update(folder, log)
            except nextpick.InputError as error:
                assert "No space left" in str(error)
        left.append(contents(folder))
        if left[-1] == old_and_new[0]:
            assert len(list(folder.glob("version-*"))) == 1  # the failed save gave its space back
        if disk.left >= 0:
            break
    check_old_then_new(left, *old_and_new)
